{{- $own := .Release.Namespace }}
{{- if include "plimsoll.isOn" .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "plimsoll.serviceAccountName" . }}
  namespace: {{ quote $own }}
  labels:
    {{- include "plimsoll.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- $rules := include "plimsoll.rules" (dict "root" $ "name" "plimsoll-workloads") | fromYamlArray }}
{{- if .Values.restrictSecretAccess }}
{{- range $rules }}
{{- $_ := set . "resources" (without .resources "secrets") }}
{{- end }}
{{- end }}
{{- range .Values.workloadKinds }}
{{- $rules = append $rules (dict "apiGroups" (list .apiGroup) "resources" (list .resource) "verbs" (list "get" "list" "watch")) }}
{{- end }}
{{- include "plimsoll.role" (dict "root" $ "name" "plimsoll-workloads" "rules" $rules) }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- include "plimsoll.binding" (dict "root" $ "name" "plimsoll-workloads" "namespace" . "roleKind" "ClusterRole") }}
{{- end }}

{{- include "plimsoll.grant" (dict "root" $ "name" "plimsoll-cluster") }}
{{- if .Values.controllers }}
{{- include "plimsoll.grant" (dict "root" $ "name" "plimsoll-leader" "namespace" $own) }}
{{- end }}
{{- include "plimsoll.grant" (dict "root" $ "name" "plimsoll-cluster-objects" "namespace" (.Values.clusterObjectNamespace | default $own)) }}
{{- include "plimsoll.binding" (dict "root" $ "name" "plimsoll-auth-delegator" "roleName" "system:auth-delegator") }}
{{- include "plimsoll.binding" (dict "root" $ "name" "plimsoll-auth-reader" "namespace" "kube-system" "roleName" "extension-apiserver-authentication-reader") }}

{{- if not (include "plimsoll.tlsSecret" .) }}
{{- include "plimsoll.grant" (dict "root" $ "name" "plimsoll-ca" "namespace" $own) }}
{{- include "plimsoll.grant" (dict "root" $ "name" "plimsoll-ca-bundle") }}
{{- end }}

{{- if (.Values.customMetrics | default dict).enabled }}
{{- $rules := list }}
{{- range include "plimsoll.rules" (dict "root" $ "name" "plimsoll-custom-metrics") | fromYamlArray }}
{{- if not (and (has "apiservices" .resources) (include "plimsoll.tlsSecret" $)) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
{{- include "plimsoll.grant" (dict "root" $ "name" "plimsoll-custom-metrics" "rules" $rules) }}
{{- end }}

{{- /* The other adapter authorizes a forwarded query as Plimsoll's own. */}}
{{- if .Values.forward.to }}
{{- $rule := dict "apiGroups" (list "external.metrics.k8s.io") "resources" (list "*") "verbs" (list "list") }}
{{- include "plimsoll.grant" (dict "root" $ "name" "plimsoll-forward" "rules" (list $rule)) }}
{{- end }}

{{- with include "plimsoll.keda" . | fromYaml }}
{{- if .operator }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list .secretName) "verbs" (list "get") }}
{{- include "plimsoll.grant" (dict "root" $ "name" "plimsoll-keda-certificate" "namespace" .namespace "rules" (list $rule)) }}
{{- end }}
{{- end }}

{{- range .Values.boundServiceAccounts }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "serviceaccounts/token") "resourceNames" (list .name) "verbs" (list "create") }}
{{- include "plimsoll.grant" (dict "root" $ "name" (print "plimsoll-token-" .name) "namespace" .namespace "rules" (list $rule)) }}
{{- end }}

{{- include "plimsoll.role" (dict "root" $ "name" "plimsoll-view" "labels" (dict "rbac.authorization.k8s.io/aggregate-to-view" "true")) }}
{{- include "plimsoll.role" (dict "root" $ "name" "plimsoll-edit") }}
