# Values for the chart, with everything turned on. docs/install.md has the steps that lead here.
#   helm upgrade gpugate manifests/chart -n gpugate --reset-then-reuse-values -f examples/production-values.yaml

agent:
  # Runs a privileged pod on each GPU node. It reads the kernel's log, nvidia-smi and the network's ports, and may
  # report a fault of its own node. The controller then takes that node out, within the budget.
  enabled: true

policy:
  enforcement: enforce
  retest:
    # Runs probes on a node that is idle and was last tested a day ago. Any job preempts them.
    every: 24h
  repair:
    # Reboots a failed node once it is empty, from a privileged Job, and tests it again.
    mode: full
    # Evicts the jobs of a failed node after this time, honouring disruption budgets. Without it, nothing is evicted.
    evictAfter: 4h
  hold:
    # Set to True on an empty node whose hardware fault a reboot has not mended, or would not mend: then there is no
    # reboot first. Whatever you point at this condition may destroy the machine. Under Karpenter, leave it out: the
    # node's NodeClaim is then deleted.
    repairCondition: GpuNodeNeedsReplacing
    # Of each pool, the larger of these may be in repair at once. The same number may be taken out for failures, and as
    # many again for rechecks, which can fail too. So up to twice this can be out of service.
    budget: {nodes: 1, percent: 10}

monitoring:
  # Adds alerts and a dashboard. Turn it on if the cluster has the Prometheus Operator's CRDs.
  enabled: false
