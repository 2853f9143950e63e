//! Reads `DATABASE_URL` into its parameters as psql does: a URL, which may list several hosts, or `key=value` pairs.
//! sqlx reads only URLs with one host, and passes over the parameters that it does not know.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use percent_encoding::percent_decode_str;

/// The variables that stand in for a parameter that is left out. sqlx reads the others, such as `PGUSER`, itself.
const ENVIRONMENT: [(&str, &str); 18] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("gssencmode", "PGGSSENCMODE"),
];

/// It has no `Debug`, and its errors quote nothing, because it holds a password.
#[derive(Clone, Default)]
pub struct ConnectionString(BTreeMap<String, String>);

impl ConnectionString {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let mut parsed = Self::default();
        match text.trim().split_once("://") {
            Some((scheme, rest)) if !scheme.contains('=') => parsed.read_url(rest)?,
            _ => parsed.read_pairs(text)?,
        }
        Ok(parsed)
    }

    pub fn with_environment(mut self, variable: impl Fn(&str) -> Option<String>) -> Self {
        for (key, name) in ENVIRONMENT {
            if let Some(value) = variable(name).filter(|_| self.get(key).is_none()) {
                self.set(key, &value);
            }
        }
        self
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// As `key='value'` pairs that lead psql to the same host. Secrets are left out, since every user can read a
    /// process's arguments.
    pub fn for_psql(&self) -> String {
        let mut shown = self.clone();
        shown.0.retain(|key, _| !key.ends_with("password"));
        if self.get("host").is_some_and(|hosts| hosts.contains(',')) {
            shown.set("target_session_attrs", "read-write");
        }
        let quoted = |value: &str| value.replace('\\', r"\\").replace('\'', r"\'");
        let pairs = shown.parameters().map(|(key, value)| format!("{key}='{}'", quoted(value)));
        pairs.collect::<Vec<_>>().join(" ")
    }

    /// A later value replaces an earlier one, and an empty one stands for the default.
    fn set(&mut self, key: &str, value: &str) {
        let (key, value) = match (key, value) {
            ("ssl", "true") => ("sslmode", "require"),
            // These spellings are sqlx's own.
            ("ssl-mode", _) => ("sslmode", value),
            ("ssl-root-cert" | "ssl-ca", _) => ("sslrootcert", value),
            ("ssl-cert", _) => ("sslcert", value),
            ("ssl-key", _) => ("sslkey", value),
            _ => (key, value),
        };
        if value.is_empty() {
            self.0.remove(key);
        } else {
            self.0.insert(key.to_owned(), value.to_owned());
        }
    }

    /// `USER:PASSWORD@HOST:PORT,HOST:PORT/DATABASE?KEY=VALUE&KEY=VALUE`, of which every part is optional.
    fn read_url(&mut self, url: &str) -> anyhow::Result<()> {
        let (url, query) = split_off_query(url);
        let (authority, database) = url.split_once('/').unwrap_or((url, ""));
        let (login, addresses) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = addresses.split(',').map(host_and_port).unzip();
        for (key, value) in [
            ("user", user),
            ("password", password),
            ("host", &hosts.join(",")),
            ("port", &ports.join(",")),
            ("dbname", database),
        ] {
            self.set(key, &decode(value)?);
        }
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (key, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            // Many URL libraries write the spaces between options as plus signs.
            let value = if key == "options" { value.replace('+', " ") } else { value.to_owned() };
            self.set(&decode(key)?, &decode(&value)?);
        }
        Ok(())
    }

    /// `key=value key='a value'`. A backslash protects the character after it.
    fn read_pairs(&mut self, text: &str) -> anyhow::Result<()> {
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let pair = rest.split_once('=').filter(|(key, _)| !key.trim_end().contains(char::is_whitespace));
            let (key, after_key) =
                pair.context("it must look like postgres://USER:PASSWORD@HOST/DATABASE")?;
            let (value, after_value) = read_value(after_key.trim_start())?;
            self.set(key.trim_end(), &value);
            rest = after_value.trim_start();
        }
        Ok(())
    }
}

/// A question mark begins the query unless it is in the password, where no `key=` follows it before the `@`.
fn split_off_query(url: &str) -> (&str, &str) {
    let is_in_password = |after: &str| after.split(['=', '/']).next().is_some_and(|key| key.contains('@'));
    let mut splits = url.match_indices('?').map(|(place, _)| (&url[..place], &url[place + 1..]));
    splits.find(|(_, after)| !is_in_password(after)).unwrap_or((url, ""))
}

/// An IPv6 address stands in brackets.
fn host_and_port(address: &str) -> (&str, &str) {
    match address.strip_prefix('[').and_then(|address| address.split_once(']')) {
        Some((host, port)) => (host, port.trim_start_matches(':')),
        None => address.split_once(':').unwrap_or((address, "")),
    }
}

fn decode(part: &str) -> anyhow::Result<String> {
    Ok(percent_decode_str(part).decode_utf8().context("its percent signs must spell UTF-8")?.into_owned())
}

/// Gives the value at the start of `text`, and what follows it.
fn read_value(text: &str) -> anyhow::Result<(String, &str)> {
    let is_quoted = text.starts_with('\'');
    let mut characters = text[usize::from(is_quoted)..].chars();
    let mut value = String::new();
    loop {
        match characters.next() {
            Some('\\') => value.extend(characters.next()),
            Some('\'') if is_quoted => break,
            Some(space) if space.is_whitespace() && !is_quoted => break,
            Some(character) => value.push(character),
            None if is_quoted => bail!("a quote in it is not closed"),
            None => break,
        }
    }
    Ok((value, characters.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_and_pairs_give_the_parameters_that_psql_reads() {
        for (text, expected) in [
            ("postgres://", ""),
            ("postgresql://a%40b@db:6432/my%20db", "dbname='my db' host='db' port='6432' user='a@b'"),
            (
                "postgres://one:1,two,[::1]:3/x",
                "dbname='x' host='one,two,::1' port='1,,3' target_session_attrs='read-write'",
            ),
            ("postgres://%2Frun%2Fpg/x?ssl=true", "dbname='x' host='/run/pg' sslmode='require'"),
            (
                "postgres://db?host=other&user=a+b&options=-c+x%3D1",
                "host='other' options='-c x=1' user='a+b'",
            ),
            (r"host = db  user='it\'s me' port=''", r"host='db' user='it\'s me'"),
            ("host=db password=a://b", "host='db'"),
        ] {
            assert_eq!(ConnectionString::parse(text).unwrap().for_psql(), expected, "{text}");
        }
    }

    #[test]
    fn a_password_keeps_its_punctuation() {
        let parsed = ConnectionString::parse("postgres://me:p:a@s+s?%2F@db?user=me@db").unwrap();
        assert_eq!((parsed.get("password"), parsed.get("host")), (Some("p:a@s+s?/"), Some("db")));
    }

    #[test]
    fn what_cannot_be_read_is_refused_without_being_quoted() {
        for text in ["secret", "host=db secret user=me", "password='secret", "postgres://me:secret%FF@db"] {
            let error = ConnectionString::parse(text).err().expect(text);
            assert!(!format!("{error:#}").contains("secret"), "{error:#}");
        }
    }
}
