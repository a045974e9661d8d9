//! `gpugate-webhook`.

fn main() -> std::process::ExitCode {
    gpugate_webhook::main()
}
