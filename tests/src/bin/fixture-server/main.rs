//! A server with default settings for outside suites, real clients and benchmarks to drive.

mod replicas;
mod security;

use std::error::Error;
use std::net::SocketAddr;

use clap::Parser;
use mcp_sansio_service::api::Listen;
use mcp_sansio_service::driver::all_cores;
use mcp_sansio_tests::fixture;
use mcp_sansio_tests::runtime::Runtime;

#[derive(Parser)]
struct Options {
    /// The adapter to run on.
    #[arg(long)]
    runtime: Runtime,
    /// The address to listen on. Port 0 picks a free one.
    #[arg(long)]
    listen: SocketAddr,
    /// How many threads serve clients.
    #[arg(long, default_value_t = all_cores())]
    threads: usize,
    #[command(flatten)]
    security: security::Security,
    #[command(flatten)]
    replicas: replicas::Replicas,
}

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::parse();
    let listener = options.listen.into_listener()?;
    let security = &options.security;
    if options.runtime == Runtime::Tower && security.scheme() == "https" {
        return Err("--tls-cert needs tokio, smol or mio: under tower, TLS is the host's".into());
    }
    let url = format!("{}://{}/mcp", security.scheme(), listener.local_addr()?);
    let server = security.guard(&url, fixture::config(), fixture::server)?;
    options.replicas.join(&server)?;

    let handle = server.clone();
    ctrlc::set_handler(move || handle.shut_down())?;
    println!("{url}");
    Ok(options.runtime.run(&server, listener, options.threads)?)
}
