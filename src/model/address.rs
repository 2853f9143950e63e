//! Which addresses a webhook may be sent to.

use std::{net::IpAddr, sync::LazyLock};

use ipnet::IpNet;
use url::{Host, Url};

/// The blocks that IANA's special-purpose registries do not mark as globally reachable, with multicast, and
/// the IPv6 blocks that wrap an IPv4 address. 168.63.129.16 looks public, but is the host of an Azure machine.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24
     192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 168.63.129.16/32
     ::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2 8000::/1"
        .split_whitespace()
        .map(|block| block.parse().expect("a valid block"))
        .collect()
});

/// Allows public addresses, and those that the operator has listed.
#[derive(Clone, Debug, Default)]
pub struct AddressGuard {
    pub allowed: Vec<IpNet>,
}

impl AddressGuard {
    pub fn allows(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        let within = |blocks: &[IpNet]| blocks.iter().any(|block| block.contains(&address));
        within(&self.allowed) || !within(&NOT_PUBLIC)
    }

    /// Judges what the URL alone tells. A name is judged by what it resolves to, when it is connected to.
    pub fn allows_url(&self, url: &Url) -> bool {
        match url.host() {
            Some(Host::Ipv4(address)) => self.allows(address.into()),
            Some(Host::Ipv6(address)) => self.allows(address.into()),
            Some(Host::Domain(name))
                if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") =>
            {
                self.allows([127, 0, 0, 1].into()) || self.allows(std::net::Ipv6Addr::LOCALHOST.into())
            }
            Some(Host::Domain(_)) => true,
            None => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(guard: &AddressGuard, host: &str) -> bool {
        guard.allows_url(&format!("http://{host}/").parse().unwrap())
    }

    #[test]
    fn only_public_addresses_pass_however_they_are_spelled() {
        let guard = AddressGuard::default();
        for host in [
            "127.0.0.1",
            "127.1",
            "2130706433",
            "0x7f.0.0.1",
            "0.0.0.0",
            "10.1.2.3",
            "172.31.0.1",
            "192.168.1.1",
            "169.254.0.1",
            "100.64.0.1",
            "168.63.129.16",
            "[::ffff:168.63.129.16]",
            "224.0.0.1",
            "255.255.255.255",
            "localhost",
            "LOCALHOST.",
            "a.localhost",
            "[::1]",
            "[::]",
            "[::ffff:10.0.0.1]",
            "[fd00::1]",
            "[fe80::1]",
            "[64:ff9b::a00:1]",
            "[2002:a00:1::]",
        ] {
            assert!(!allows(&guard, host), "{host}");
        }
        for host in
            ["8.8.8.8", "172.32.0.1", "168.63.129.17", "[2606:4700::1]", "[::ffff:8.8.8.8]", "example.com"]
        {
            assert!(allows(&guard, host), "{host}");
        }
    }

    #[test]
    fn listed_blocks_pass_and_no_others() {
        let guard = AddressGuard { allowed: vec!["10.1.0.0/16".parse().unwrap()] };
        assert!(allows(&guard, "10.1.2.3") && allows(&guard, "[::ffff:10.1.2.3]"));
        assert!(!allows(&guard, "10.2.0.1") && !allows(&guard, "localhost"));
    }
}
