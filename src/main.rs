fn main() -> std::process::ExitCode {
    oacp::run()
}
