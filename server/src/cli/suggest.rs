//! `tidegate suggest`: a first policy that fits this traffic.

use super::{
    logs::{LogArgs, warn_of_gaps},
    print,
    values::proxy,
};
use analysis::suggest::Suggester;
use anyhow::{Context, Result};
use policy::{Policy, Proxy, Rules};

#[derive(clap::Args)]
pub struct Suggest {
    /// Addresses or networks of your proxies, whose forwarded-for field names the real client
    #[arg(long, value_name = "NETWORK", value_delimiter = ',', value_parser = proxy)]
    trusted_proxies: Vec<Proxy>,
    #[command(flatten)]
    logs: LogArgs,
}

impl Suggest {
    pub fn run(self) -> Result<()> {
        let rules = Rules::new(Policy { trusted_proxies: self.trusted_proxies.clone(), ..Policy::default() });
        let mut suggester = Suggester::default();
        warn_of_gaps(&self.logs.read(&rules, |sample| suggester.see(sample))?);
        let yaml =
            suggester.finish(&self.trusted_proxies).context("the log holds no requests to suggest a policy from")?;
        print(yaml)
    }
}
