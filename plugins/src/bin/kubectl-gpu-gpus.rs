//! `kubectl gpu gpus`.

fn main() -> std::process::ExitCode {
    kubectl_gpu::gpus::main()
}
