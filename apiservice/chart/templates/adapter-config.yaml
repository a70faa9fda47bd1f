{{- with (.Values.adapter | default dict).config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: plimsoll-adapter
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "plimsoll.labels" $ | nindent 4 }}
data:
  config.yaml: {{ kindIs "string" . | ternary . (toYaml .) | quote }}
{{- end }}
