apiVersion: v2
name: meshplan
description: Stateless replicas of meshplan-server, the planner of LLM training layouts
version: 0.1.0
appVersion: 0.1.0
# gRPC probes are stable from here on.
kubeVersion: ">=1.27.0-0"
