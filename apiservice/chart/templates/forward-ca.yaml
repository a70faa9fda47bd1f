{{- if .Values.forward.to }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: plimsoll-forward-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "plimsoll.labels" . | nindent 4 }}
data:
  ca.crt: {{ required "forward.to needs forward.caBundle, the PEM of the adapter's CA" .Values.forward.caBundle | quote }}
{{- end }}
