fn main() -> std::process::ExitCode {
    etcd_usher::main()
}
