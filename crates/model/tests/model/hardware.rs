use gpugate_model::{
    catalogue::Vendor,
    gpus::{Gpus, Sharing},
    policy::PolicySpec,
};
use serde_json::{Value, json};

use crate::fixtures::{cluster, node, typed};

fn gpus(labels: &Value, resources: &Value) -> Option<Gpus> {
    Gpus::of(&typed(&node("a", labels, resources)), &cluster(&[]), &PolicySpec::default())
}

fn gfd(labels: &Value) -> Value {
    labels.as_object().unwrap().iter().map(|(key, value)| (format!("nvidia.com/{key}"), value.clone())).collect()
}

#[test]
fn cpu_nodes_have_no_gpus_whatever_their_provider_puts_on_them() {
    let cases = [
        (
            json!({"cloud.google.com/gke-accelerator": "", "gpu.nvidia.com/class": "", "gpu.nvidia.com/count": "0"}),
            json!({}),
        ),
        (json!({"node.kubernetes.io/instance-type": "cpu-d3", "nebius.com/resource-preset": "8vcpu-32gb"}), json!({})),
        (json!({"nvidia.com/gpu.present": "false"}), json!({"nvidia.com/gpu": "0", "nvidia.com/mlnxnics": "8"})),
        (json!({"skypilot.co/accelerator": "tpu-v5-lite-podslice"}), json!({})),
    ];
    for (labels, resources) in cases {
        assert_eq!(gpus(&labels, &resources), None, "{labels}");
    }
}

#[test]
fn a_vendor_alone_makes_a_gpu_node_without_a_name() {
    for (label, value, vendor) in [
        ("kubernetes.azure.com/accelerator", "nvidia", Vendor::Nvidia),
        ("feature.node.kubernetes.io/pci-0302_10de.present", "true", Vendor::Nvidia),
        ("feature.node.kubernetes.io/amd-gpu", "true", Vendor::Amd),
    ] {
        let found = gpus(&json!({label: value}), &json!({})).unwrap();
        assert_eq!(
            (found.vendor, found.accelerator(), found.physical(), found.nvswitch),
            (vendor, None, None, None),
            "{label}"
        );
    }
}

#[test]
fn the_name_is_the_same_before_and_after_feature_discovery() {
    let cases = [
        (json!({"nebius.com/gpu-name": "RTX6000"}), "NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition", "RTXPRO6000"),
        (json!({"cloud.google.com/gke-accelerator": "nvidia-h100-mega-80gb"}), "NVIDIA-H100-80GB-HBM3", "H100-MEGA"),
        (
            json!({"karpenter.k8s.aws/instance-gpu-name": "a100", "karpenter.k8s.aws/instance-gpu-memory": "81920"}),
            "NVIDIA-A100-SXM4-80GB",
            "A100-80GB",
        ),
        (
            json!({"eks.amazonaws.com/instance-gpu-name": "v100", "node.kubernetes.io/instance-type": "p3dn.24xlarge"}),
            "Tesla-V100-SXM2-32GB",
            "V100-32GB",
        ),
        (json!({"node.kubernetes.io/instance-type": "Standard_NV12ads_A10_v5"}), "NVIDIA-A10-8Q", "A10_vGPU_8Q"),
    ];
    for (mut labels, product, expected) in cases {
        assert_eq!(gpus(&labels, &json!({})).unwrap().accelerator().unwrap(), expected);
        labels["nvidia.com/gpu.product"] = product.into();
        assert_eq!(gpus(&labels, &json!({})).unwrap().accelerator().unwrap(), expected);
    }
}

#[test]
fn the_driver_outranks_a_label_about_another_card() {
    let labels = json!({"nvidia.com/gpu.product": "NVIDIA-A100-SXM4-40GB", "node.kubernetes.io/instance-type": "p4de.24xlarge", "skypilot.co/accelerator": "h100"});
    assert_eq!(gpus(&labels, &json!({})).unwrap().accelerator().unwrap(), "A100");
}

#[test]
fn physical_gpus_are_counted_under_every_kind_of_sharing() {
    let t4 = |more: Value| gfd(&crate::fixtures::with(json!({"gpu.product": "Tesla-T4", "gpu.count": "2"}), &more));
    let gke = json!({"cloud.google.com/gke-accelerator": "nvidia-l4", "cloud.google.com/gke-gpu-sharing-strategy": "mps", "cloud.google.com/gke-max-shared-clients-per-gpu": "3"});
    let mig = gfd(&json!({"gpu.product": "NVIDIA-H200-MIG-3g.71gb", "gpu.count": "16", "mig.config": "all-3g.71gb"}));
    let mixed = t4(json!({"mig-1g.10gb.count": "7", "gpu.product": "NVIDIA-H100-PCIe"}));
    let unlabelled = json!({"node.kubernetes.io/instance-type": "g5.12xlarge"});
    let cases = [
        (t4(json!({"gpu.replicas": "4"})), json!({"nvidia.com/gpu": 8}), Sharing::TimeSlicing, 2, 2),
        (t4(json!({"gpu.replicas": "1"})), json!({"nvidia.com/gpu": 100}), Sharing::TimeSlicing, 2, 2),
        (t4(json!({"gpu.replicas": "4"})), json!({"nvidia.com/gpu": 2}), Sharing::None, 2, 2),
        (
            t4(json!({"gpu.replicas": "4", "gpu.sharing-strategy": "mps"})),
            json!({"nvidia.com/gpu": 0, "nvidia.com/gpu.shared": 8}),
            Sharing::Mps,
            2,
            2,
        ),
        (
            t4(json!({"gpu.replicas": "4"})),
            json!({"nvidia.com/gpu": 1, "nvidia.com/gpu.shared": 4}),
            Sharing::TimeSlicing,
            2,
            2,
        ),
        (unlabelled, json!({"nvidia.com/gpu.shared": 40}), Sharing::TimeSlicing, 4, 4),
        (gke, json!({"nvidia.com/gpu": 6}), Sharing::Mps, 2, 2),
        (mig, json!({"nvidia.com/gpu": 16}), Sharing::MigSingle, 8, 16),
        (mixed, json!({"nvidia.com/gpu": 1, "nvidia.com/mig-1g.10gb": 7}), Sharing::MigMixed, 2, 8),
        (json!({}), json!({"amd.com/cpx_nps4": 64}), Sharing::Partitioned, 8, 64),
        (json!({}), json!({"nvidia.com/a100": 4}), Sharing::None, 4, 4),
    ];
    for (labels, resources, sharing, physical, devices) in cases {
        let found = gpus(&labels, &resources).unwrap();
        assert_eq!(
            (found.sharing, found.physical(), found.devices()),
            (sharing, Some(physical), devices),
            "{labels} {resources}"
        );
    }
}

#[test]
fn a_custom_mig_layout_does_not_say_how_many_gpus_there_are() {
    let labels =
        gfd(&json!({"gpu.product": "NVIDIA-A100-SXM4-40GB-MIG-1g.5gb", "gpu.count": "14", "mig.config": "half-empty"}));
    assert_eq!(gpus(&labels, &json!({"nvidia.com/gpu": 14})).unwrap().physical(), None);
}

#[test]
fn nvswitch_follows_from_form_and_count_not_from_eight() {
    let cases = [
        ("NVIDIA-H200", 8, Some(true)),
        ("NVIDIA-H200", 7, Some(true)),
        ("NVIDIA-H200", 4, Some(false)),
        ("NVIDIA-H200-NVL", 8, Some(false)),
        ("NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition", 8, Some(false)),
        ("NVIDIA-GB200", 4, Some(true)),
        ("NVIDIA-GH200-480GB", 1, Some(false)),
        ("NVIDIA-H100", 8, None),
        ("NVIDIA-Z900-SXM9", 8, Some(true)),
    ];
    for (product, count, expected) in cases {
        let labels = gfd(&json!({"gpu.product": product, "gpu.count": count}));
        assert_eq!(gpus(&labels, &json!({})).unwrap().nvswitch, expected, "{count} {product}");
    }
}
