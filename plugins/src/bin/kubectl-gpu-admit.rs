//! `kubectl gpu admit`.

fn main() -> std::process::ExitCode {
    kubectl_gpu::admit::main()
}
