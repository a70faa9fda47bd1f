{{/* Names are fixed, because a cluster has room for one external metrics APIService. */}}
{{- define "plimsoll.selector" -}}
app.kubernetes.io/name: plimsoll
{{- end }}

{{- define "plimsoll.labels" -}}
{{ include "plimsoll.labelsWith" (list . dict) }}
{{- end }}

{{/* Takes the root and an object's own labels, which override the common ones. */}}
{{- define "plimsoll.labelsWith" -}}
{{- $root := first . }}
{{- merge (include "plimsoll.selector" $root | fromYaml) (last . | default dict) ($root.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{- define "plimsoll.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default "plimsoll" | quote }}
{{- end }}

{{/* Takes a value that is on by default. After an upgrade with --reuse-values a new one is absent, and still on. */}}
{{- define "plimsoll.isOn" -}}
{{- if ne (toString .) "false" }}true{{ end }}
{{- end }}

{{- define "plimsoll.metadata" -}}
name: plimsoll
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "plimsoll.labels" . | nindent 2 }}
{{- end }}

{{/* The Secret with a mounted certificate, or nothing when Plimsoll makes its own. */}}
{{- define "plimsoll.tlsSecret" -}}
{{- ternary "plimsoll-tls" (.Values.tls.secretName | default "") .Values.tls.certManager.enabled }}
{{- end }}

{{- define "plimsoll.webhookEnabled" -}}
{{- include "plimsoll.isOn" (.Values.webhook | default dict).enabled }}
{{- end }}

{{/* The ConfigMap with prometheus-adapter's rules, or nothing. */}}
{{- define "plimsoll.adapterConfigMap" -}}
{{- with .Values.adapter }}{{ .config | empty | ternary (.existingConfigMap | default "") "plimsoll-adapter" }}{{ end }}
{{- end }}

{{- define "plimsoll.image" -}}
{{- with .Values.image }}
{{- if .digest }}{{ .repository }}@{{ .digest }}
{{- else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}
{{- end }}
{{- end }}
{{- end }}

{{/* KEDA's settings with their defaults, as YAML. `operator` is empty unless queries go there. */}}
{{- define "plimsoll.keda" -}}
{{- $keda := .Values.keda | default dict }}
{{- $namespace := $keda.namespace | default "keda" }}
{{- $usual := ternary (print "keda-operator." $namespace ".svc:9666") "" (empty .Values.forward.to) }}
namespace: {{ quote $namespace }}
operator: {{ ternary "" ($keda.operator | default $usual) (empty .Values.leaveToKeda) | quote }}
secretName: {{ $keda.secretName | default "kedaorg-certs" | quote }}
{{- end }}

{{/* Only what differs from the flags' defaults. */}}
{{- define "plimsoll.args" -}}
- serve
{{- with .Values.watchNamespaces }}
- --watch-namespace={{ join "," . }}
{{- /* One Lease whatever the list, or old and new pods would both lead while it changes. */}}
- --leader-elect-resource-name=plimsoll
{{- end }}
{{- with .Values.clusterObjectNamespace }}
- --cluster-object-namespace={{ . }}
{{- end }}
{{- with .Values.allowPodIdentity }}
- --allow-pod-identity={{ join "," . }}
{{- end }}
{{- with .Values.allowVaultAddresses }}
- {{ print "--allow-vault-address=" (join "," .) | quote }}
{{- end }}
{{- with .Values.filePathAuthRootPath }}
- {{ print "--filepath-auth-root-path=" . | quote }}
{{- end }}
{{- if .Values.restrictSecretAccess }}
- --restrict-secret-access
{{- end }}
{{- if not .Values.controllers }}
- --no-controllers
{{- end }}
{{- if not (include "plimsoll.webhookEnabled" .) }}
- --no-webhook
{{- end }}
{{- range $value, $flag := dict "scaledJobs" "--no-scaled-jobs" "busyPods" "--no-busy-pods" "kedaMetrics" "--no-keda-metrics" }}
{{- if not (include "plimsoll.isOn" (get $.Values $value)) }}
- {{ $flag }}
{{- end }}
{{- end }}
{{- if .Values.dryRun }}
- --dry-run
{{- end }}
{{- with .Values.leaveToKeda }}
- --leave-to-keda={{ join "," . }}
{{- end }}
{{- with include "plimsoll.keda" . | fromYaml }}
{{- if ne .namespace "keda" }}
- --keda-namespace={{ .namespace }}
{{- end }}
{{- if .operator }}
- --keda-operator={{ .operator }}
- --keda-operator-secret={{ .namespace }}/{{ .secretName }}
{{- end }}
{{- end }}
{{- if ne .Values.logLevel "info" }}
- --log-level={{ .Values.logLevel }}
{{- end }}
{{- if ne (int .Values.ports.https) 6443 }}
- --secure-port={{ .Values.ports.https }}
{{- end }}
{{- if ne (int .Values.ports.metrics) 8080 }}
- --health-port={{ .Values.ports.metrics }}
{{- end }}
{{- if include "plimsoll.tlsSecret" . }}
- --tls-cert-file=/etc/plimsoll/tls/tls.crt
- --tls-private-key-file=/etc/plimsoll/tls/tls.key
{{- end }}
{{- if include "plimsoll.adapterConfigMap" . }}
- --adapter-config=/etc/plimsoll/adapter/config.yaml
{{- with .Values.adapter.prometheusUrl }}
- {{ print "--prometheus-url=" . | quote }}
{{- end }}
{{- end }}
{{- with .Values.forward }}
{{- if .to }}
- --forward-to={{ .to }}
- --forward-ca-file=/etc/plimsoll/forward/ca.crt
{{- with .serverName }}
- --forward-server-name={{ . }}
{{- end }}
{{- with .tokenFile }}
- --forward-token-file={{ . }}
{{- end }}
{{- end }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}
