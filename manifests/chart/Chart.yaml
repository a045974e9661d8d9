apiVersion: v2
name: gpugate
description: Holds new GPU nodes until they have proved themselves
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
