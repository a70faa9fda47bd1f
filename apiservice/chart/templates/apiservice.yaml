{{- if .Values.apiService.enabled }}
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.external.metrics.k8s.io
  labels:
    {{- include "plimsoll.labels" . | nindent 4 }}
  {{- if .Values.tls.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/plimsoll
  {{- end }}
spec:
  group: external.metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service:
    namespace: {{ .Release.Namespace | quote }}
    name: plimsoll
    port: {{ .Values.service.port }}
  {{- if .Values.tls.secretName }}
  caBundle: {{ required "tls.secretName needs tls.caBundle, the PEM of its CA" .Values.tls.caBundle | b64enc }}
  {{- end }}
{{- end }}
