{{/* Takes `root`, `name`, and `namespace` unless it is cluster-wide. */}}
{{- define "plimsoll.rbacHeader" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}{{ .kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "plimsoll.labelsWith" (list .root .labels) | nindent 4 }}
{{- end }}

{{/* The rules of the kustomize role `name`, without those of features that are off. Each needs the controllers. */}}
{{- define "plimsoll.rules" }}
{{- $values := .root.Values }}
{{- $rules := list }}
{{- range get (.root.Files.Get "generated/rules.yaml" | fromYaml) .name | default list }}
{{- if or (not .feature) (and $values.controllers (include "plimsoll.isOn" (get $values .feature))) }}
{{- $rules = append $rules (omit . "feature") }}
{{- end }}
{{- end }}
{{- toYaml $rules }}
{{- end }}

{{/* The rules are those of the kustomize role of that name, unless `rules` is given. */}}
{{- define "plimsoll.role" }}
{{- include "plimsoll.rbacHeader" (set . "kind" "Role") }}
rules:
  {{- .rules | default (include "plimsoll.rules" . | fromYamlArray) | toYaml | nindent 2 }}
{{- end }}

{{/* Binds the role of the same name and scope, unless `roleName` or `roleKind` is given. */}}
{{- define "plimsoll.binding" }}
{{- include "plimsoll.rbacHeader" (set . "kind" "RoleBinding") }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .roleKind | default (empty .namespace | ternary "ClusterRole" "Role") }}
  name: {{ .roleName | default .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "plimsoll.serviceAccountName" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- define "plimsoll.grant" }}
{{- include "plimsoll.role" . }}
{{- include "plimsoll.binding" . }}
{{- end }}
