{{- if .Values.tls.certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "plimsoll.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "plimsoll.tlsSecret" . }}
  dnsNames:
    - plimsoll.{{ .Release.Namespace }}.svc
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
  issuerRef:
    {{- .Values.tls.certManager.issuerRef | default (dict "name" "plimsoll") | toYaml | nindent 4 }}
{{- if not .Values.tls.certManager.issuerRef }}
---
# A self-signed serving certificate would change the caBundle at each renewal, before the pods have the new files.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "plimsoll.metadata" . | nindent 2 }}
spec:
  ca:
    secretName: plimsoll-root
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: plimsoll-root
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "plimsoll.labels" . | nindent 4 }}
spec:
  secretName: plimsoll-root
  isCA: true
  commonName: plimsoll-root
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    # What the old root signed stays valid under the renewed one.
    rotationPolicy: Never
  issuerRef:
    name: plimsoll-root
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: plimsoll-root
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "plimsoll.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
