//! A submission.

use hadoop_protos::yarn::*;
use heddle_records::{ApplicationId, Resource, field};
use heddle_security::{Credentials, Token, decode_base64};
use heddle_web::{Element, Exception, missing};
use percent_encoding::percent_decode_str;
use url::Url;

use super::changes;
use super::query::constant;

/// `largest` is the largest container that the site's files allow.
pub fn context(body: &Element, largest: Resource) -> Result<ApplicationSubmissionContextProto, Exception> {
    let body = body.unwrapped("application-submission-context");
    let text = |name| body.text_of(name).unwrap_or_default().to_owned();
    let id: ApplicationId = text("application-id").trim().parse().map_err(|_| {
        Exception::bad_request(format!("Could not parse application id {}", text("application-id")))
    })?;
    let size = body.child("resource").map_or(Ok(Resource::ZERO), changes::amount)?;
    if size.vcores > largest.vcores {
        return Err(Exception::bad_request("Requested more cores than configured max"));
    } else if size.memory_mb > largest.memory_mb {
        return Err(Exception::bad_request("Requested more memory than configured max"));
    } else if !text("reservation-id").is_empty() {
        return Err(Exception::bad_request("Heddle does not support reservations"));
    }
    let priority = |priority| field(PriorityProto { priority: Some(priority), ..Default::default() });
    let master = ResourceRequestProto {
        priority: priority(0),
        resource_name: Some("*".into()),
        capability: field(size),
        num_containers: Some(1),
        node_label_expression: Some(text("am-container-node-label-expression")),
        ..Default::default()
    };
    let mut tags: Vec<_> =
        body.items("application-tags", "tag")?.iter().map(|tag| tag.text.to_lowercase()).collect();
    tags.sort();
    tags.dedup();
    Ok(ApplicationSubmissionContextProto {
        application_id: field(id),
        application_name: Some(text("application-name")),
        queue: body.text_of("queue").map(String::from),
        priority: priority(body.value("priority")?.unwrap_or(-1)),
        am_container_spec: field(launch(body.child("am-container-spec").unwrap_or(&Element::default()))?),
        unmanaged_am: body.value("unmanaged-AM")?,
        cancel_tokens_when_complete: body.value("cancel-tokens-when-complete")?,
        maxAppAttempts: body.value("max-app-attempts")?,
        resource: field(size),
        applicationType: Some(text("application-type")),
        keep_containers_across_application_attempts: body
            .value("keep-containers-across-application-attempts")?,
        applicationTags: tags,
        attempt_failures_validity_interval: body.value("attempt-failures-validity-interval")?,
        log_aggregation_context: body.child("log-aggregation-context").map(log_aggregation).into(),
        node_label_expression: Some(text("app-node-label-expression")),
        am_container_resource_request: vec![master],
        ..Default::default()
    })
}

fn launch(spec: &Element) -> Result<ContainerLaunchContextProto, Exception> {
    let mut launch = ContainerLaunchContextProto::new();
    for (name, resource) in spec.entries("local-resources")? {
        let value = field(local_resource(resource.ok_or_else(|| missing(&format!("a value for {name}")))?)?);
        launch.localResources.push(StringLocalResourceMapProto {
            key: Some(name.into()),
            value,
            ..Default::default()
        });
    }
    for (name, value) in spec.pairs("environment")? {
        let (key, value) = (Some(name.into()), Some(value.into()));
        launch.environment.push(StringStringMapProto { key, value, ..Default::default() });
    }
    for (name, data) in spec.pairs("service-data")?.into_iter().filter(|(_, data)| !data.is_empty()) {
        let (key, value) = (Some(name.into()), Some(binary(name, data)?.into()));
        launch.service_data.push(StringBytesMapProto { key, value, ..Default::default() });
    }
    for (right, acl) in spec.pairs("application-acls")? {
        let right: ApplicationAccessTypeProto = constant("ApplicationAccessType", "APPACCESS_", right)?;
        let entry = ApplicationACLMapProto {
            accessType: Some(right.into()),
            acl: Some(acl.into()),
            ..Default::default()
        };
        launch.application_ACLs.push(entry);
    }
    launch.command = spec.items("commands", "command")?.iter().map(|command| command.text.clone()).collect();
    launch.tokens =
        Some(spec.child("credentials").map_or(Ok(Credentials::default()), credentials)?.to_bytes().into());
    Ok(launch)
}

fn local_resource(resource: &Element) -> Result<LocalResourceProto, Exception> {
    let kind: LocalResourceTypeProto = constant("LocalResourceType", "", resource.required("type")?.trim())?;
    let visibility: LocalResourceVisibilityProto =
        constant("LocalResourceVisibility", "", resource.required("visibility")?.trim())?;
    Ok(LocalResourceProto {
        resource: field(url(resource.required("resource")?.trim())?),
        size: Some(resource.value("size")?.unwrap_or(0)),
        timestamp: Some(resource.value("timestamp")?.unwrap_or(0)),
        type_: Some(kind.into()),
        visibility: Some(visibility.into()),
        pattern: resource.text_of("pattern").map(String::from),
        ..Default::default()
    })
}

/// A bare path is on the default file system.
fn url(text: &str) -> Result<URLProto, Exception> {
    let decoded =
        |part: &str| (!part.is_empty()).then(|| percent_decode_str(part).decode_utf8_lossy().into_owned());
    if text.starts_with('/') {
        return Ok(URLProto { port: Some(-1), file: decoded(text), ..Default::default() });
    }
    let url = Url::parse(text)
        .map_err(|error| Exception::bad_request(format!("the resource {text:?}: {error}")))?;
    Ok(URLProto {
        scheme: Some(url.scheme().into()),
        host: url.host_str().and_then(decoded),
        port: Some(url.port().map_or(-1, i32::from)),
        userInfo: url.authority().rsplit_once('@').and_then(|(user, _)| decoded(user)),
        file: decoded(url.path()),
        ..Default::default()
    })
}

fn credentials(element: &Element) -> Result<Credentials, Exception> {
    let mut credentials = Credentials::default();
    for (alias, text) in element.pairs("tokens")? {
        let token = Token::read(&mut &*binary(alias, text)?).map_err(|error| {
            Exception::bad_request(format!(
                "Could not parse credentials data; exception message = {alias}: {error}"
            ))
        })?;
        credentials.tokens.insert(alias.into(), token);
    }
    for (alias, text) in element.pairs("secrets")? {
        credentials.secrets.insert(alias.into(), binary(alias, text)?.into());
    }
    Ok(credentials)
}

/// The refusal shows nothing of a secret.
fn binary(name: &str, text: &str) -> Result<Vec<u8>, Exception> {
    decode_base64(text).ok_or_else(|| Exception::bad_request(format!("the value of {name} is not Base64")))
}

fn log_aggregation(element: &Element) -> LogAggregationContextProto {
    let text = |name| element.text_of(name).map(String::from);
    LogAggregationContextProto {
        include_pattern: text("log-include-pattern"),
        exclude_pattern: text("log-exclude-pattern"),
        rolled_logs_include_pattern: text("rolled-log-include-pattern"),
        rolled_logs_exclude_pattern: text("rolled-log-exclude-pattern"),
        log_aggregation_policy_class_name: text("log-aggregation-policy-class-name"),
        log_aggregation_policy_parameters: text("log-aggregation-policy-parameters"),
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_keeps_its_files_secrets_and_acls() {
        let spec = Element::from_json(
            r#"{"local-resources":{"entry":[{"key":"a.jar","value":{"resource":"hdfs://nn:8020/a%20b.jar",
                  "type":"FILE","visibility":"APPLICATION","size":"5","timestamp":7}}]},
                "commands":{"command":"run"},
                "credentials":{"tokens":null,"secrets":{"entry":{"key":"s","value":"+/8="}}},
                "service-data":{"entry":{"key":"shuffle","value":"-_8"}},
                "application-acls":{"entry":{"key":"VIEW_APP","value":"ann ops"}}}"#,
        );
        let launch = launch(&spec.unwrap()).unwrap();
        let (file, url) = (&launch.localResources[0].value, &launch.localResources[0].value.resource);
        assert_eq!((url.scheme(), url.host(), url.port(), url.file()), ("hdfs", "nn", 8020, "/a b.jar"));
        assert_eq!((file.size(), file.timestamp(), &*launch.command[0]), (5, 7, "run"));
        assert_eq!(
            Credentials::from_bytes(launch.tokens()).unwrap().secrets["s"],
            launch.service_data[0].value()
        );
        assert_eq!(launch.application_ACLs[0].acl(), "ann ops");
    }

    #[test]
    fn what_would_be_lost_is_refused() {
        for spec in [
            r#"{"commands":["run"]}"#,
            r#"{"environment":{"A":"b"}}"#,
            r#"{"local-resources":{"entry":{"key":"a","value":{"resource":"/a","type":"JAR","visibility":"PUBLIC"}}}}"#,
            r#"{"credentials":{"tokens":{"entry":{"key":"t","value":"fw"}}}}"#,
        ] {
            assert!(launch(&Element::from_json(spec).unwrap()).is_err(), "{spec}");
        }
    }
}
