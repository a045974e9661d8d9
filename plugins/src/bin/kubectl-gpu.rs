//! `kubectl gpu`, which runs its siblings.

fn main() -> std::process::ExitCode {
    kubectl_gpu::dispatch::main()
}
