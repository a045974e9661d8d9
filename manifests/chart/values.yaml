webhook:
  # The address of a gpugate-webhook that runs outside the cluster, such as https://gate.example:8443.
  url: ""
  # The authority that signed its certificate: PEM, in base64.
  caBundle: ""
  # Fail would keep every node from joining, and from being cordoned, while the server is down.
  failurePolicy: Ignore
  timeoutSeconds: 5

# The spec of the GpuGatePolicy. `kubectl explain gpugatepolicy.spec` describes every field.
policy:
  driver:
    operatorOnNvswitch: deny
