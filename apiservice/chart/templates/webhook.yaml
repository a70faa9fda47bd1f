{{- if include "plimsoll.webhookEnabled" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: plimsoll
  labels:
    {{- include "plimsoll.labels" . | nindent 4 }}
  {{- if .Values.tls.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/plimsoll
  {{- end }}
webhooks:
  - name: validate.plimsoll.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service:
        namespace: {{ .Release.Namespace | quote }}
        name: plimsoll
        port: {{ .Values.service.port }}
      {{- if .Values.tls.secretName }}
      caBundle: {{ required "tls.secretName needs tls.caBundle, the PEM of its CA" .Values.tls.caBundle | b64enc }}
      {{- end }}
    {{- with .Values.watchNamespaces }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson . }}
    {{- end }}
    rules:
      - apiGroups: [keda.sh]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [scaledobjects, scaledjobs, triggerauthentications, clustertriggerauthentications]
      - apiGroups: [plimsoll.dev]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [externalmetrics, scalingschedules, clusterscalingschedules, scalingquotas, clusterscalingquotas]
    matchConditions:
      - name: spec-changes
        expression: oldObject == null || object.spec != oldObject.spec
{{- include "plimsoll.grant" (dict "root" $ "name" "plimsoll-webhook") }}
{{- end }}
