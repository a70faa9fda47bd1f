{{/* Takes `name`, and `namespace` unless it is cluster-wide. */}}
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
    {{- include "plimsoll.labels" . | nindent 4 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{/* Also takes `root`. The rules are those of the kustomize role of that name, unless `rules` is given. */}}
{{- define "plimsoll.role" }}
{{- include "plimsoll.rbacHeader" (merge (dict "kind" "Role") (omit . "root")) }}
rules:
  {{- .rules | default (get (.root.Files.Get "generated/rules.yaml" | fromYaml) .name) | toYaml | nindent 2 }}
{{- end }}

{{/* Binds the role of the same name and scope, unless `roleName` or `roleKind` is given. */}}
{{- define "plimsoll.binding" }}
{{- include "plimsoll.rbacHeader" (merge (dict "kind" "RoleBinding") (omit . "root")) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .roleKind | default (empty .namespace | ternary "ClusterRole" "Role") }}
  name: {{ .roleName | default .name }}
subjects:
  - kind: ServiceAccount
    name: plimsoll
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- define "plimsoll.grant" }}
{{- include "plimsoll.role" . }}
{{- include "plimsoll.binding" . }}
{{- end }}
