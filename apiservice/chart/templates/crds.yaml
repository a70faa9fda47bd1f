{{- /* Templates, because Helm never upgrades a crds/ folder. Kept, because deleting a CRD deletes its objects. */}}
{{- $wanted := dict "plimsoll.dev" .Values.crds.plimsoll "keda.sh" .Values.crds.keda }}
{{- range (.Files.Get "generated/crds.yaml" | fromYaml).items }}
{{- if get $wanted .spec.group }}
{{- $_ := set .metadata "labels" (include "plimsoll.labels" $ | fromYaml) }}
{{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
