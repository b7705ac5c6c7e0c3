//! A throwaway Temporal server on loopback.

use std::process::{Command, Stdio};

use super::postgres::free_port;
use super::{Place, Running, wait_for};

pub struct Cluster {
    pub address: String,
    _server: Running,
}

impl Cluster {
    pub fn start() -> Self {
        let program = std::env::var("BATCH_TEST_TEMPORAL").unwrap_or("temporal".to_owned());
        let port = free_port().to_string();
        let temporal = |arguments: &[&str]| {
            let mut command = Command::new(&program);
            command
                .args(arguments)
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            command
        };
        let server = Running::of(&mut temporal(&[
            "server",
            "start-dev",
            "--headless",
            "--ip",
            "127.0.0.1",
            "--port",
            &port,
        ]));
        let address = format!("127.0.0.1:{port}");
        wait_for(|| {
            temporal(&["workflow", "list", "--address", &address])
                .status()
                .unwrap()
                .success()
                .then_some(())
        });
        Self {
            address,
            _server: server,
        }
    }

    pub fn worker(&self, place: &Place, variables: &[(&str, &str)]) -> Running {
        Running::of(
            place
                .command(&format!("worker --slots 1 --temporal {}", self.address))
                .envs(variables.iter().copied()),
        )
    }

    pub fn launch(&self, place: &Place, arguments: &str) -> Running {
        self.launch_with_timeout(place, arguments, "1s")
    }

    pub fn launch_with_timeout(
        &self,
        place: &Place,
        arguments: &str,
        heartbeat_timeout: &str,
    ) -> Running {
        let mut command = place.command(&format!("{arguments} --temporal {}", self.address));
        Running::of(command.env("BATCH_HEARTBEAT_TIMEOUT", heartbeat_timeout))
    }
}
