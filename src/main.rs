fn main() -> std::process::ExitCode {
    jobdock::run()
}
