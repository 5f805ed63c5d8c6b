//! The `postroom` command.

fn main() -> std::process::ExitCode {
    postroom::cli::main()
}
