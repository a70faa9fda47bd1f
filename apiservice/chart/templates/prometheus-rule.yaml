{{- if (.Values.prometheusRule | default dict).enabled }}
{{- $alerts := .Files.Get "generated/alerts.yaml" | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: plimsoll
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "plimsoll.labelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  {{- toYaml $alerts | nindent 2 }}
{{- end }}
