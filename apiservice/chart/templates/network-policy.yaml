{{- if (.Values.networkPolicy | default dict).enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $monitoring := dict "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" "monitoring")) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "plimsoll.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "plimsoll.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    - ports:
        - port: {{ .Values.ports.https }}
      {{- /* No selector finds the API server on every cluster, and shutting it out would stop all scaling. */}}
      {{- with $policy.apiServer }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports:
        - port: {{ .Values.ports.metrics }}
      from:
        {{- $policy.monitoring | default (list $monitoring) | toYaml | nindent 8 }}
  {{- with $policy.egress }}
  egress:
    - ports:
        - { port: 53, protocol: UDP }
        - { port: 53, protocol: TCP }
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
