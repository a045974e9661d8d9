# The fleet of `make demo` and `make lab`. Nodes marked `late` join after the gate is installed.
operator: {driver: false}
nodes:
  - {name: cpu-1, machine: cpu}
  - {name: h200-1, machine: metal-h200-8}
  - {name: a100-mig, machine: metal-a100-2, sharing: {migSingle: [1g.10gb, 7]}}
  - {name: t4-shared, machine: metal-t4-2, sharing: {timeSlicing: 4}}
  - {name: mi300x-1, machine: oci-mi300x-8}

  - {name: h100-1, machine: nebius-h100-8, late: true, faults: [{deadGpu: 5}]}
  - {name: h100-2, machine: nebius-h100-8, late: true}
  - {name: h100-3, machine: nebius-h100-8, late: true, faults: [stuckFabric]}
  - {name: h100-4, machine: nebius-h100-8, late: true, gpus: 7}
  - {name: h100-5, machine: nebius-h100-8, late: true}
  - {name: rtx-1, machine: nebius-rtx-8, late: true}
