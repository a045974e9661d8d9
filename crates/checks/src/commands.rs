//! The next commands that findings end with. Every name is quoted, since files can hold any.

use gpugate_model::{
    object::{Meta, Node},
    text::shell_word,
};

pub(crate) fn describe_node(node: &Node) -> String {
    format!("kubectl describe node {}", shell_word(node.name()))
}

pub(crate) fn verify(node: &str, flags: &str) -> String {
    format!("kubectl gpu verify {} {flags}", shell_word(node)).trim_end().to_owned()
}

pub(crate) fn pods_on(node: &Node) -> String {
    format!("kubectl get pods -A -o wide --field-selector spec.nodeName={}", shell_word(node.name()))
}

/// Runs `command` on the host itself.
pub(crate) fn on_host(node: &Node, command: &str) -> String {
    format!(
        "kubectl debug node/{} -it --profile=sysadmin --image=busybox -- chroot /host {command}",
        shell_word(node.name())
    )
}

/// Empties the node, which must precede a reset, a reboot or a replacement.
pub(crate) fn drain(node: &Node) -> String {
    format!("kubectl drain {} --ignore-daemonsets", shell_word(node.name()))
}

/// `kubectl VERB -n NAMESPACE NAME`.
pub(crate) fn about(verb: &str, object: &Meta) -> String {
    format!("kubectl {verb} -n {} {}", shell_word(&object.namespace), shell_word(&object.name))
}
