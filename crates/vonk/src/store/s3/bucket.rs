//! How a bucket is reached. The driver works that out, and it is shipped with each path.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, ErrorKind};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use object_store::aws::AmazonS3ConfigKey::{
    self, AccessKeyId, Endpoint, Region, S3Endpoint, SecretAccessKey, SkipSignature, Token,
};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{ClientOptions, RetryConfig};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Conf, Error, Result};

/// What the names of the settings for buckets begin with.
pub(crate) const S3_SETTINGS: &str = "spark.hadoop.fs.s3a.";
const CREDENTIALS: [AmazonS3ConfigKey; 3] = [AccessKeyId, SecretAccessKey, Token];
/// Variables with these words find the role of one machine, so each node goes by its own.
const OF_ONE_MACHINE: [&str; 5] = ["container", "identity", "role", "metadata", "proxy"];
/// Hadoop's settings for what a new object is like, each with the value that changes nothing.
const OF_NEW_OBJECTS: [(&str, &str); 4] = [
    ("acl.default", "private"),
    ("create.storage.class", "standard"),
    ("object.content.encoding", ""),
    ("create.header.", ""),
];
/// Enough for one part of an upload on a slow line.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);

/// `object_store`'s options, by their names.
type Options = BTreeMap<String, String>;

#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Bucket {
    name: String,
    options: Options,
    retries: Option<usize>,
    /// Why the settings allow no save, if they ask for something that vonk would not write.
    refusal_to_write: Option<String>,
}

impl Bucket {
    /// The bucket's own settings win over the general ones, and those over AWS's variables.
    pub fn new(name: &str, conf: &Conf) -> Result<Self> {
        let mut options = variables();
        options.retain(|key, _| !OF_ONE_MACHINE.iter().any(|word| key.contains(word)));
        let mut retries = None;
        let mut refusal_to_write = None;
        for prefix in [S3_SETTINGS.into(), format!("{S3_SETTINGS}bucket.{name}.")] {
            let get = |key: &str| conf.get(&format!("{prefix}{key}")).map(str::trim);
            let bad = |key: &str, problem: &str| Error::Setting {
                key: format!("{prefix}{key}"),
                problem: problem.into(),
            };
            let refuse = |key: &str, advice| {
                conf.refuse(&[&format!("{prefix}{key}")], str::is_empty, advice)
            };
            for key in ["encryption.algorithm", "server-side-encryption-algorithm"] {
                refuse(key, "set AWS_SERVER_SIDE_ENCRYPTION instead")?;
            }
            refuse("assumed.role.arn", "give the role's own keys and session token instead")?;
            refuse("accesspoint.arn", "use the access point's alias as the bucket instead")?;
            for (start, harmless) in OF_NEW_OBJECTS {
                let keys = conf.iter().map(|(key, _)| key);
                let keys: Vec<_> =
                    keys.filter(|key| key.starts_with(&format!("{prefix}{start}"))).collect();
                let is_harmless =
                    |value: &str| value.is_empty() || value.eq_ignore_ascii_case(harmless);
                if let Err(refusal) =
                    conf.refuse(&keys, is_harmless, "use the bucket's own policy or defaults")
                {
                    refusal_to_write = Some(refusal.to_string());
                }
            }
            if let Some(most) = get("attempts.maximum") {
                retries = Some(most.parse().map_err(|_| bad("attempts.maximum", "not a number"))?);
            }
            overlay(&mut options, of_settings(get));
        }
        Ok(Self { name: name.into(), options, retries, refusal_to_write })
    }

    pub(super) fn check_writing(&self) -> io::Result<()> {
        self.refusal_to_write.clone().map_or(Ok(()), |refusal| Err(io::Error::other(refusal)))
    }

    /// A client. Those of a process are kept, for their connections.
    pub(super) fn connect(self: &Arc<Self>) -> io::Result<AmazonS3> {
        static CLIENTS: LazyLock<Mutex<HashMap<(u32, Arc<Bucket>), AmazonS3>>> =
            LazyLock::new(Mutex::default);
        let mut clients = CLIENTS.lock();
        let key = (std::process::id(), self.clone());
        if !clients.contains_key(&key) {
            clients.insert(key.clone(), self.new_client()?);
        }
        Ok(clients[&key].clone())
    }

    fn new_client(&self) -> io::Result<AmazonS3> {
        let mut options = variables();
        overlay(&mut options, self.options.clone());
        let endpoint = options.get(S3Endpoint.as_ref()).or(options.get(Endpoint.as_ref()));
        let is_usable = |url: &url::Url| url.has_host() && !url.authority().contains('@');
        if endpoint.is_some_and(|url| !url.parse().is_ok_and(|url| is_usable(&url))) {
            return Err(io::Error::other("the endpoint must be a URL such as https://host:9000"));
        }
        let client = ClientOptions::new()
            .with_timeout(REQUEST_TIMEOUT)
            .with_allow_http(endpoint.is_some_and(|url| url.starts_with("http://")));
        let mut retry = RetryConfig::default();
        retry.max_retries = self.retries.unwrap_or(retry.max_retries);
        let mut builder = AmazonS3Builder::new().with_client_options(client).with_retry(retry);
        for (key, value) in &options {
            builder = builder.with_config(key.parse()?, value);
        }
        builder.with_bucket_name(&self.name).build().map_err(|error| self.explain(&error))
    }

    /// A refusal may quote the request, with its key and token. Only its code and message are kept.
    pub(super) fn explain(&self, error: &object_store::Error) -> io::Error {
        use object_store::Error::{AlreadyExists, NotFound, Precondition};
        let whole = error.to_string();
        let field =
            |name| whole.split_once(&format!("<{name}>"))?.1.split_once('<').map(|(text, _)| text);
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |e| e.source());
        let root = causes.last().map(ToString::to_string).filter(|root| !whole.contains(root));
        let mut message = match (field("Code"), root) {
            (Some(code), _) => format!("{code}: {}", field("Message").unwrap_or_default()),
            _ if whole.contains("/latest/api/token") => "no credentials were found. Set \
                AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or spark.hadoop.fs.s3a.access.key \
                and secret.key"
                .into(),
            (None, Some(root)) => format!("{whole}: {root}"),
            (None, None) => whole.clone(),
        };
        for secret in CREDENTIALS.iter().filter_map(|key| self.options.get(key.as_ref())) {
            message = message.replace(secret, vonk_events::REDACTED);
        }
        match error {
            NotFound { .. } => io::Error::new(ErrorKind::NotFound, message),
            AlreadyExists { .. } => io::Error::new(ErrorKind::AlreadyExists, message),
            Precondition { .. } => crate::store::changed(),
            _ => io::Error::other(message),
        }
    }
}

fn variables() -> Options {
    let option = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        let name = name.to_str().filter(|name| name.starts_with("AWS_"))?.to_lowercase();
        let value = value.to_str().map(str::trim).filter(|value| !value.is_empty())?;
        Some((name.parse::<AmazonS3ConfigKey>().ok()?.as_ref().into(), value.into()))
    };
    std::env::vars_os().filter_map(option).collect()
}

/// The options that Hadoop's settings stand for.
fn of_settings<'a>(get: impl Fn(&str) -> Option<&'a str>) -> Options {
    let is_plain = get("connection.ssl.enabled").is_some_and(|on| on.eq_ignore_ascii_case("false"));
    let endpoint = get("endpoint").filter(|endpoint| !endpoint.is_empty());
    let url = endpoint.map(|endpoint| match endpoint.contains("://") {
        true => endpoint.into(),
        false => format!("{}://{endpoint}", if is_plain { "http" } else { "https" }),
    });
    let region_of_endpoint = || {
        let host = endpoint?.split_once(".amazonaws.com")?.0;
        let labels = host.split(['.', '/']).map(|label| label.trim_start_matches("s3-"));
        labels
            .rev()
            .find(|label| label.matches('-').count() > 1 && label.ends_with(char::is_numeric))
    };
    let is_anonymous = get("aws.credentials.provider").is_some_and(|providers| {
        providers.ends_with("AnonymousAWSCredentialsProvider") && !providers.contains(',')
    });
    let options = [
        (AccessKeyId, get("access.key")),
        (SecretAccessKey, get("secret.key")),
        (Token, get("session.token")),
        (Endpoint, url.as_deref()),
        (Region, get("endpoint.region").or_else(region_of_endpoint)),
        (SkipSignature, is_anonymous.then_some("true")),
    ];
    let given = |(key, value): (AmazonS3ConfigKey, Option<&str>)| {
        Some((key.as_ref().into(), value.filter(|value| !value.is_empty())?.into()))
    };
    options.into_iter().filter_map(given).collect()
}

/// Options that belong together are replaced together: one key's token is no use with another.
fn overlay(options: &mut Options, stronger: Options) {
    for group in [&CREDENTIALS[..], &[Endpoint, S3Endpoint]] {
        if group.iter().any(|key| stronger.contains_key(key.as_ref())) {
            group.iter().for_each(|key| drop(options.remove(key.as_ref())));
        }
    }
    options.extend(stronger);
}

#[test]
fn an_endpoint_of_amazons_gives_its_region() {
    let region = |endpoint| {
        of_settings(|key| (key == "endpoint").then_some(endpoint)).remove(Region.as_ref())
    };
    for endpoint in [
        "s3.eu-west-1.amazonaws.com",
        "https://s3-eu-west-1.amazonaws.com/",
        "s3.dualstack.eu-west-1.amazonaws.com",
        "bucket.vpce-1a2b-3c4.s3.eu-west-1.vpce.amazonaws.com",
    ] {
        assert_eq!(region(endpoint).as_deref(), Some("eu-west-1"), "{endpoint}");
    }
    assert_eq!([region("s3.amazonaws.com"), region("store.eu-west-1.example")], [None, None]);
}
