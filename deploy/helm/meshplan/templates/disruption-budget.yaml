apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "meshplan.name" . }}
  labels: {{- include "meshplan.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.maxUnavailable }}
  selector:
    matchLabels: {{- include "meshplan.selector" . | nindent 6 }}
