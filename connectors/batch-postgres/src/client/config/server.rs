//! The servers that `host`, `hostaddr` and `port` list.

use std::net::IpAddr;
use std::path::Path;

use batch_core::error::{Result, fail};

use super::parameters::Parameters;
use super::password_file::PasswordFile;

const DEFAULT_PORT: u16 = 5432;
/// libpq's is chosen when it is built. This is that of Debian and Red Hat.
const DEFAULT_SOCKET_DIRECTORY: &str = "/var/run/postgresql";

#[derive(Clone)]
pub(super) struct Server {
    /// A name, an address, or the directory of a socket.
    pub host: String,
    /// Where to connect, instead of looking up the host.
    pub address: Option<IpAddr>,
    pub port: u16,
    pub password: Option<Vec<u8>>,
}

impl Server {
    /// At least one server.
    pub fn list(parameters: &Parameters, database: &str, user: &str) -> Result<Vec<Self>> {
        let hosts = parameters.list("host");
        let addresses = parameters.list("hostaddr");
        let ports = parameters.list("port");
        let count = hosts.len().max(addresses.len()).max(1);
        if !hosts.is_empty() && !addresses.is_empty() && hosts.len() != addresses.len() {
            fail!(
                "{} needs one entry for each {}",
                parameters.describe("hostaddr"),
                parameters.describe("host")
            );
        }
        if ports.len() > 1 && ports.len() != count {
            fail!(
                "{} needs one entry, or one for each {}",
                parameters.describe("port"),
                parameters.describe("host")
            );
        }
        let password_file = parameters
            .password()
            .is_none()
            .then(|| PasswordFile::read(parameters))
            .flatten();
        let server = |index: usize| {
            let port = entry(&ports, if ports.len() == 1 { 0 } else { index });
            let mut server = Self::new(
                parameters,
                entry(&hosts, index),
                entry(&addresses, index),
                port,
            )?;
            if let Some(file) = &password_file {
                server.password = server.password_in(file, database, user);
            }
            Ok(server)
        };
        (0..count).map(server).collect()
    }

    fn new(
        parameters: &Parameters,
        host: Option<&str>,
        address: Option<&str>,
        port: Option<&str>,
    ) -> Result<Self> {
        let Ok(address) = address.map(str::parse::<IpAddr>).transpose() else {
            fail!(
                "{} must be a numeric IP address; give a name as host",
                parameters.describe("hostaddr")
            );
        };
        let Ok(port @ 1..) = port.map_or(Ok(DEFAULT_PORT), |port| port.trim().parse()) else {
            fail!(
                "{} must be a number from 1 to 65535",
                parameters.describe("port")
            );
        };
        let host = match (host, address) {
            (Some(host), None) if host.starts_with('@') => {
                fail!(
                    "{} is an abstract socket, which is not supported; give a directory",
                    parameters.describe("host")
                )
            }
            (Some(host), Some(address)) if host.starts_with('/') => address.to_string(),
            (Some(host), _) => host.to_owned(),
            (None, Some(address)) => address.to_string(),
            (None, None) if Path::new(DEFAULT_SOCKET_DIRECTORY).is_dir() => {
                DEFAULT_SOCKET_DIRECTORY.to_owned()
            }
            (None, None) => "localhost".to_owned(),
        };
        let server = Self {
            host,
            address,
            port,
            password: parameters.password().map(<[u8]>::to_vec),
        };
        if server.is_socket() && parameters.get("requirepeer").is_some() {
            fail!(
                "{} is not supported; remove it, and keep the socket in a directory that only the \
                 server can write to",
                parameters.describe("requirepeer")
            );
        }
        Ok(server)
    }

    pub fn is_socket(&self) -> bool {
        self.host.starts_with('/')
    }

    /// A socket is listed under its directory, or as `localhost`.
    fn password_in(&self, file: &PasswordFile, database: &str, user: &str) -> Option<Vec<u8>> {
        let hosts: &[&str] = match self.host.as_str() {
            DEFAULT_SOCKET_DIRECTORY => &["localhost", DEFAULT_SOCKET_DIRECTORY],
            directory if self.is_socket() => &[directory, "localhost"],
            host => &[host],
        };
        hosts
            .iter()
            .find_map(|host| file.find([host, &self.port.to_string(), database, user]))
    }
}

/// An empty entry asks for the default.
fn entry<'a>(list: &[&'a str], index: usize) -> Option<&'a str> {
    list.get(index).copied().filter(|entry| !entry.is_empty())
}
