//! `kubectl gpu verify`.

fn main() -> std::process::ExitCode {
    kubectl_gpu::verify::main()
}
