use gpugate_model::{
    catalogue::{Dialect, Form, InstanceType, Model, Product},
    object::is_label_value,
    policy::CustomAccelerator,
};
use proptest::{prelude::*, sample::select};

use crate::fixtures::seeded;

fn name(spelling: &str) -> Option<String> {
    Product::read(spelling, Dialect::Any, &[]).map(|product| product.accelerator())
}

#[track_caller]
fn assert_names(cases: &[(&str, &str)]) {
    for (spelling, expected) in cases {
        assert_eq!(name(spelling).as_deref(), Some(*expected), "{spelling}");
    }
}

#[test]
fn words_after_the_model_only_describe_it() {
    assert_names(&[
        ("NVIDIA H100 SXM5 94GB HBM2e", "H100"),
        ("nvidia_h200_nvl", "H200"),
        ("H100-80GB", "H100"),
        ("A100_NVLINK_40GB", "A100"),
        ("a100-80g", "A100-80GB"),
        ("nvidia-tesla-v100", "V100"),
        ("Tesla V100-SXM2-32GB-LS", "V100-32GB"),
        ("NVIDIA-L40S-SHARED", "L40S"),
        ("rtx pro 6000", "RTXPRO6000"),
        ("AMD Instinct MI300X VF", "MI300X"),
    ]);
}

#[test]
fn an_unknown_model_is_never_rounded_to_a_known_one() {
    assert_names(&[
        ("NVIDIA-H1000", "H1000"),
        ("NVIDIA-A10-0", "A10-0"),
        ("NVIDIA A100X", "A100X"),
        ("NVIDIA-H100-CNX", "H100-CNX"),
        ("NVIDIA-GeForce-RTX-4090-Laptop-GPU", "RTX4090-LAPTOP-GPU"),
        ("NVIDIA GeForce RTX 3090 Ti", "RTX3090Ti"),
        ("NVIDIA RTX 4000 Ada Generation", "RTX4000-Ada"),
        ("NVIDIA-RTX-PRO-5000-Blackwell", "RTXPRO5000"),
        ("Quadro RTX 4000", "Quadro-RTX4000"),
        ("NVIDIA-RTX-A2000", "RTXA2000"),
        ("RTX6000", "RTX6000"),
    ]);
    assert_eq!(name("nvidia"), None);
}

#[test]
fn a_slice_follows_an_underscore_and_a_whole_card_has_none() {
    assert_names(&[
        ("NVIDIA-H200-MIG-1g.18gb-SHARED", "H200_MIG_1g.18gb"),
        ("NVIDIA A30 MIG 1g.6gb+me", "A30_MIG_1g.6gb.me"),
        ("NVIDIA-A30-MIG-INVALID", "A30_MIG_INVALID"),
        ("NVIDIA-L40S-12Q", "L40S_vGPU_12Q"),
        ("GRID A100D-3-40C", "A100-80GB_vGPU_3-40C"),
        ("NVIDIA-A40-48Q", "A40"),
        ("GRID-V100-16Q", "V100"),
    ]);
}

#[test]
fn one_word_means_different_cards_to_different_providers() {
    let read = |spelling, dialect| Product::read(spelling, dialect, &[]).unwrap();
    assert_eq!(read("RTX6000", Dialect::Nebius).name, "RTXPRO6000");
    assert_eq!(read("GRID RTX6000-24Q", Dialect::Any).name, "Quadro-RTX6000");
    assert_eq!(read("h100", Dialect::Karpenter).form, Some(Form::Sxm));
    assert_eq!(read("h100", Dialect::Any).form, None);
}

#[test]
fn the_policy_adds_names() {
    let custom = [CustomAccelerator { name: "R100".into(), spellings: vec!["NVIDIA Rubin 288GB".into()] }];
    let read = |spelling| Product::read(spelling, Dialect::Any, &custom).unwrap().accelerator();
    assert_eq!(read("nvidia-rubin-288gb-MIG-1g.36gb"), "R100_MIG_1g.36gb");
    assert_eq!(read("H100"), "H100");
}

#[test]
fn instance_types_give_model_count_and_switches() {
    let cases = [
        ("g5.16xlarge", "A10G", Some(1), false),
        ("g6e.24xlarge", "L40S", Some(4), false),
        ("g6f.xlarge", "L4_vGPU_3Q", Some(1), false),
        ("p3.16xlarge", "V100", Some(8), false),
        ("p4de.24xlarge", "A100-80GB", Some(8), true),
        ("p5.4xlarge", "H100", Some(1), false),
        ("a2-megagpu-16g", "A100", Some(16), true),
        ("a3-highgpu-4g", "H100", Some(4), false),
        ("a4x-maxgpu-4g-metal-nolssd", "GB300", Some(4), true),
        ("standard_nd96isrf_h200_v5", "H200", Some(8), true),
        ("Standard_NC96ads_A100_v4", "A100-80GB", Some(4), false),
        ("BM.GPU.B4.8", "A100", Some(8), true),
        ("BM.GPU.GB200-v3.4", "GB200", Some(4), true),
        ("VM.GPU.A100.80G.1", "A100-80GB", Some(1), false),
        ("gd-8xl40s-i128", "L40S", Some(8), false),
        ("gd-1xgh200", "GH200", Some(1), false),
        ("gpu-rtx6000-a", "RTXPRO6000", None, false),
    ];
    for (instance, accelerator, gpus, nvswitch) in cases {
        let found = InstanceType::named(instance).unwrap();
        let facts = (found.product.accelerator(), found.gpus, found.product.has_nvswitch(found.gpus));
        assert_eq!(facts, (accelerator.to_owned(), gpus, Some(nvswitch)), "{instance}");
    }
    for instance in ["m5.large", "n1-standard-8", "cpu-d3", "k3s", "a3-highgpu-g", ""] {
        assert_eq!(InstanceType::named(instance), None, "{instance}");
    }
}

const SPELLING: &str =
    "((NVIDIA|GRID|RTX|PRO|Ti|Ada|MIG|SHARED|1g.10gb|80GB|SXM4|4Q|A100|H100|6000|[a-zA-Z0-9é]{1,9})[-_ .]){1,9}";

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn case_separators_and_brands_do_not_matter(model in select(Model::all().iter().collect::<Vec<_>>()), separator in "[-_ ]", lower: bool) {
        let spelling = format!("NVIDIA-{}-SHARED", model.name).replace('-', &separator);
        let spelling = if lower { spelling.to_lowercase() } else { spelling };
        prop_assert_eq!(name(&spelling), Some(model.name.to_owned()));
    }

    #[test]
    fn every_name_fits_in_a_label(spelling in prop_oneof![SPELLING, "\\PC{0,200}"]) {
        prop_assert!(name(&spelling).is_none_or(|name| !name.is_empty() && is_label_value(&name)), "{:?}", name(&spelling));
    }

    #[test]
    fn the_name_of_a_slice_reads_back(model in select(Model::all().iter().collect::<Vec<_>>()), slice in "(-MIG-[1-7]g\\.[1-9]0gb|-[1-3]Q)") {
        let canonical = name(&format!("{}{slice}", model.name)).unwrap();
        prop_assert_eq!(name(&canonical.to_lowercase()), Some(canonical));
    }
}
