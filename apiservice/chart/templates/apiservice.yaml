{{- $apis := list }}
{{- if .Values.apiService.enabled }}
{{- $apis = append $apis (dict "group" "external" "version" "v1beta1" "priority" 100) }}
{{- end }}
{{- if (.Values.customMetrics | default dict).enabled }}
{{- $apis = append $apis (dict "group" "custom" "version" "v1beta1" "priority" 100) }}
{{- $apis = append $apis (dict "group" "custom" "version" "v1beta2" "priority" 200) }}
{{- end }}
{{- range $apis }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: {{ .version }}.{{ .group }}.metrics.k8s.io
  labels:
    {{- include "plimsoll.labels" $ | nindent 4 }}
  {{- if $.Values.tls.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/plimsoll
  {{- end }}
spec:
  group: {{ .group }}.metrics.k8s.io
  version: {{ .version }}
  groupPriorityMinimum: 100
  versionPriority: {{ .priority }}
  service:
    namespace: {{ $.Release.Namespace | quote }}
    name: plimsoll
    port: {{ $.Values.service.port }}
  {{- if $.Values.tls.secretName }}
  caBundle: {{ required "tls.secretName needs tls.caBundle, the PEM of its CA" $.Values.tls.caBundle | b64enc }}
  {{- end }}
{{- end }}
