{{- $volumes := .Values.extraVolumes | default list }}
{{- $mounts := .Values.extraVolumeMounts | default list }}
{{- with include "plimsoll.tlsSecret" . }}
{{- $volumes = append $volumes (dict "name" "tls" "secret" (dict "secretName" .)) }}
{{- $mounts = append $mounts (dict "name" "tls" "mountPath" "/etc/plimsoll/tls" "readOnly" true) }}
{{- end }}
{{- if .Values.forward.to }}
{{- $volumes = append $volumes (dict "name" "forward" "configMap" (dict "name" "plimsoll-forward-ca")) }}
{{- $mounts = append $mounts (dict "name" "forward" "mountPath" "/etc/plimsoll/forward" "readOnly" true) }}
{{- end }}
{{- with include "plimsoll.adapterConfigMap" . }}
{{- $volumes = append $volumes (dict "name" "adapter" "configMap" (dict "name" .)) }}
{{- $mounts = append $mounts (dict "name" "adapter" "mountPath" "/etc/plimsoll/adapter" "readOnly" true) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "plimsoll.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      {{- /* On the host's network a new pod needs a node with free ports, and there may be none until one stops. */}}
      maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "plimsoll.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "plimsoll.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "plimsoll.serviceAccountName" . }}
      {{- /* A Service named plimsoll would otherwise set PLIMSOLL_PORT and others, which are read as flags. */}}
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- $optional := merge (pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity") (dict "securityContext" .Values.podSecurityContext "volumes" $volumes) }}
      {{- range $field, $value := $optional }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- $spread := dict "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" (dict "matchLabels" (include "plimsoll.selector" . | fromYaml)) }}
      topologySpreadConstraints:
        {{- range .Values.topologySpreadConstraints | default (list (dict "topologyKey" "kubernetes.io/hostname") (dict "topologyKey" "topology.kubernetes.io/zone")) }}
        {{- $constraint := deepCopy . }}
        {{- range $field, $usual := $spread }}
        {{- $_ := set $constraint $field (get $constraint $field | default $usual) }}
        {{- end }}
        {{- list $constraint | toYaml | nindent 8 }}
        {{- end }}
      containers:
        - name: plimsoll
          image: {{ include "plimsoll.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "plimsoll.args" . | nindent 12 }}
          env:
            - name: PLIMSOLL_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- with .Values.proxy }}
            {{- range $name, $value := dict "HTTP_PROXY" .http "HTTPS_PROXY" .https "NO_PROXY" (join "," (.except | default list)) }}
            {{- if $value }}
            - name: {{ $name }}
              value: {{ quote $value }}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: https
              containerPort: {{ .Values.ports.https }}
            - name: metrics
              containerPort: {{ .Values.ports.metrics }}
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 5
          livenessProbe:
            httpGet:
              path: /livez
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- /* Here and not in values.yaml, whose new defaults an upgrade with --reuse-values would miss. */}}
          {{- $hardened := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
          securityContext:
            {{- mergeOverwrite $hardened (.Values.securityContext | default dict) | toYaml | nindent 12 }}
          {{- with $mounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
