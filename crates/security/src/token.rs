use std::net::IpAddr;
use std::{fmt, io};

use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bytes::{BufMut, Bytes};
use hadoop_protos::security::TokenProto;
use heddle_formats::writable::{self, WritableError};
use heddle_rpc::Login;

use crate::TokenError;

/// An identifier, and the password that its issuer derived from it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token {
    pub identifier: Bytes,
    pub password: Bytes,
    pub kind: String,
    /// Names the server, so that a client can choose among its tokens.
    pub service: String,
}

impl Token {
    /// Reads the Writable form, which is also how the shuffle's service data comes.
    pub fn read(input: &mut &[u8]) -> Result<Self, WritableError> {
        Ok(Self {
            identifier: Bytes::copy_from_slice(writable::read_bytes(input)?),
            password: Bytes::copy_from_slice(writable::read_bytes(input)?),
            kind: writable::read_text(input)?.into(),
            service: writable::read_text(input)?.into(),
        })
    }

    pub fn write(&self, output: &mut impl BufMut) {
        writable::write_bytes(output, &self.identifier);
        writable::write_bytes(output, &self.password);
        writable::write_text(output, &self.kind);
        writable::write_text(output, &self.service);
    }

    /// The form in which a token travels over HTTP.
    pub fn to_url(&self) -> String {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        BASE64_URL_SAFE_NO_PAD.encode(bytes)
    }

    pub fn from_url(text: &str) -> Result<Self, TokenError> {
        let bytes = decode_base64(text).ok_or(TokenError::Malformed)?;
        Self::read(&mut &bytes[..]).map_err(|_| TokenError::Malformed)
    }

    /// `user` counts only where the server takes no tokens.
    pub fn login(&self, user: impl Into<String>) -> Login {
        Login::token(user, self.identifier.clone(), self.password.clone())
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token")
            .field("kind", &self.kind)
            .field("service", &self.service)
            .finish_non_exhaustive()
    }
}

impl From<&TokenProto> for Token {
    fn from(proto: &TokenProto) -> Self {
        Self {
            identifier: proto.identifier.clone().unwrap_or_default(),
            password: proto.password.clone().unwrap_or_default(),
            kind: proto.kind().into(),
            service: proto.service().into(),
        }
    }
}

impl From<Token> for TokenProto {
    fn from(token: Token) -> Self {
        Self {
            identifier: Some(token.identifier),
            password: Some(token.password),
            kind: Some(token.kind),
            service: Some(token.service),
            ..Default::default()
        }
    }
}

/// Like Hadoop, takes either alphabet, with or without padding and line breaks.
pub fn decode_base64(text: &str) -> Option<Vec<u8>> {
    let text = text.replace(char::is_whitespace, "").replace('+', "-").replace('/', "_");
    let lenient = GeneralPurpose::new(&URL_SAFE, NO_PAD.with_decode_allow_trailing_bits(true));
    lenient.decode(text.trim_end_matches('=')).ok()
}

/// The service of a token for this server. `use_ip` is `hadoop.security.token.service.use_ip`; with it the
/// host is looked up, so keep the result.
pub async fn token_service(host: &str, port: u16, use_ip: bool) -> io::Result<String> {
    if !use_ip {
        return Ok(format!("{}:{port}", host.to_lowercase()));
    }
    Ok(match heddle_rpc::resolve((host, port)).await?.ip() {
        IpAddr::V4(address) => format!("{address}:{port}"),
        // Java spells out all eight groups, without brackets.
        IpAddr::V6(address) => {
            format!("{}:{port}", address.segments().map(|group| format!("{group:x}")).join(":"))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_survives_a_url_and_a_cut_one_is_refused() {
        let (identifier, password) = (vec![0xfb; 9].into(), vec![0xff; 5].into());
        let token = Token { identifier, password, kind: "K".into(), service: "h:1".into() };
        let url = token.to_url();
        let padded = format!("{}==\r\n", url.replace('-', "+").replace('_', "/"));
        assert_eq!([&url, &padded].map(|text| Token::from_url(text)), [Ok(token.clone()), Ok(token)]);
        assert!((0..url.len()).all(|cut| Token::from_url(&url[..cut]).is_err()));
    }

    #[tokio::test]
    async fn a_service_names_the_address_or_the_host() {
        assert_eq!(token_service("localhost", 80, true).await.unwrap(), "127.0.0.1:80");
        assert_eq!(token_service("::1", 80, true).await.unwrap(), "0:0:0:0:0:0:0:1:80");
        assert_eq!(token_service("LocalHost", 80, false).await.unwrap(), "localhost:80");
    }
}
