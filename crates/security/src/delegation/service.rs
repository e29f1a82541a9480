//! The calls about delegation tokens, the same over RPC and HTTP.

use std::sync::LazyLock;
use std::time::Instant;

use futures::future::BoxFuture;
use hadoop_protos::security::*;
use heddle_records::{Millis, Timing, field};
use heddle_rpc::{AuthMethod, Caller, RemoteException, TokenOwner, TokenVerifier, class};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tracing::info;

use super::ledger::Decision;
use super::{DelegationIdentifier, Issued, Issuer, Ledger};
use crate::{Identity, KeyMaker, Token};

type Answer<T> = Result<T, RemoteException>;

static STATISTICS: LazyLock<Mutex<DelegationStatistics>> = LazyLock::new(Mutex::default);

/// Of this process's calls that changed a ledger, until the change was stored.
#[derive(Clone, Copy, Debug, Default)]
pub struct DelegationStatistics {
    pub issued: Timing,
    pub renewed: Timing,
    pub cancelled: Timing,
    /// Changes that could not be stored.
    pub failures: u64,
}

impl DelegationStatistics {
    pub fn now() -> Self {
        *STATISTICS.lock()
    }
}

/// Where a daemon has its ledger.
pub trait LedgerKeeper: Send + Sync + 'static {
    const ISSUER: Issuer;

    /// Gives the ledger and the time to `decide`, and answers once the changes are stored and applied.
    fn transact<T: Send + 'static>(
        &self,
        decide: impl FnOnce(&Ledger, Millis) -> Decision<T> + Send + 'static,
    ) -> impl Future<Output = Answer<T>> + Send;
}

/// Users are whole principals. Whoever calls must have made sure that they did not log in by a token.
pub trait DelegationService: Send + Sync {
    fn issue<'a>(
        &'a self,
        owner: &'a str,
        real_user: Option<&'a str>,
        renewer: &'a str,
    ) -> BoxFuture<'a, Answer<Issued>>;

    /// Gives the new time of expiry.
    fn renew<'a>(&'a self, user: &'a str, token: &'a Token) -> BoxFuture<'a, Answer<i64>>;

    fn cancel<'a>(&'a self, user: &'a str, token: &'a Token) -> BoxFuture<'a, Answer<()>>;

    /// What a token says, if it is in force and has the right password.
    fn authenticate<'a>(&'a self, token: &'a Token) -> BoxFuture<'a, Answer<DelegationIdentifier>>;
}

pub struct Delegation<K> {
    pub keeper: K,
    /// The daemon's own.
    pub identity: Identity,
    pub maker: KeyMaker,
}

impl<K: LedgerKeeper> Delegation<K> {
    pub async fn answer_get(
        &self,
        caller: &Caller,
        request: GetDelegationTokenRequestProto,
    ) -> Answer<GetDelegationTokenResponseProto> {
        self.require_ticket(caller, "issued")?;
        let issued =
            self.issue(&caller.full_user, caller.full_real_user.as_deref(), request.renewer()).await?;
        Ok(GetDelegationTokenResponseProto { token: field(issued.token), ..Default::default() })
    }

    pub async fn answer_renew(
        &self,
        caller: &Caller,
        request: RenewDelegationTokenRequestProto,
    ) -> Answer<RenewDelegationTokenResponseProto> {
        self.require_ticket(caller, "renewed")?;
        let expiry = self.renew(&caller.full_user, &Token::from(&*request.token)).await?;
        Ok(RenewDelegationTokenResponseProto {
            newExpiryTime: Some(expiry.cast_unsigned()),
            ..Default::default()
        })
    }

    pub async fn answer_cancel(
        &self,
        caller: &Caller,
        request: CancelDelegationTokenRequestProto,
    ) -> Answer<CancelDelegationTokenResponseProto> {
        self.require_ticket(caller, "cancelled")?;
        self.cancel(&caller.full_user, &Token::from(&*request.token)).await?;
        Ok(Default::default())
    }

    /// Otherwise a token could beget tokens for ever.
    fn require_ticket(&self, caller: &Caller, done: &str) -> Answer<()> {
        if self.identity.is_secure() && caller.method != AuthMethod::Kerberos {
            let refusal = format!("Delegation Token can be {done} only with kerberos authentication");
            return Err(RemoteException::io(refusal));
        }
        Ok(())
    }

    fn short_name(&self, name: &str) -> Answer<String> {
        match name {
            "" => Ok(String::new()),
            _ => self.identity.short_name(name).map_err(RemoteException::illegal_argument),
        }
    }

    async fn change<T: Send + 'static>(
        &self,
        timing: fn(&mut DelegationStatistics) -> &mut Timing,
        decide: impl FnOnce(&Ledger, Millis) -> Decision<T> + Send + 'static,
    ) -> Answer<T> {
        let began = Instant::now();
        let outcome = self.keeper.transact(decide).await;
        let mut statistics = STATISTICS.lock();
        match &outcome {
            Ok(_) => timing(&mut statistics).add(began.elapsed()),
            Err(refusal) => statistics.failures += u64::from(refusal.is(class::IO)),
        }
        outcome
    }

    async fn look_up(&self, identifier: &[u8]) -> Answer<(DelegationIdentifier, bytes::Bytes)> {
        let identifier = identifier.to_vec();
        self.keeper.transact(move |ledger, now| Ok((ledger.look_up(&identifier, now)?, Vec::new()))).await
    }
}

impl<K: LedgerKeeper> DelegationService for Delegation<K> {
    fn issue<'a>(
        &'a self,
        owner: &'a str,
        real_user: Option<&'a str>,
        renewer: &'a str,
    ) -> BoxFuture<'a, Answer<Issued>> {
        Box::pin(async move {
            let names = DelegationIdentifier {
                owner: owner.into(),
                renewer: self.short_name(renewer)?,
                real_user: real_user.unwrap_or_default().into(),
                ..Default::default()
            };
            let spare = self.maker.generate();
            let issued = self
                .change(|all| &mut all.issued, move |ledger, now| ledger.issue(names, &spare, now))
                .await?;
            info!("issued delegation token {} to {owner:?}", issued.identifier.sequence);
            Ok(issued)
        })
    }

    fn renew<'a>(&'a self, user: &'a str, token: &'a Token) -> BoxFuture<'a, Answer<i64>> {
        Box::pin(async move {
            let is_issuer = K::ISSUER == Issuer::ResourceManager && user == self.identity.full_name();
            let (user, token) = ((!is_issuer).then(|| self.short_name(user)).transpose()?, token.clone());
            self.change(|all| &mut all.renewed, move |ledger, now| ledger.renew(user.as_deref(), &token, now))
                .await
        })
    }

    fn cancel<'a>(&'a self, user: &'a str, token: &'a Token) -> BoxFuture<'a, Answer<()>> {
        Box::pin(async move {
            let (full, short, token) = (user.to_owned(), self.short_name(user)?, token.clone());
            self.change(
                |all| &mut all.cancelled,
                move |ledger, _| ledger.cancel(Some((&full, &short)), &token),
            )
            .await
        })
    }

    fn authenticate<'a>(&'a self, token: &'a Token) -> BoxFuture<'a, Answer<DelegationIdentifier>> {
        Box::pin(async move {
            let (identifier, password) = self.look_up(&token.identifier).await?;
            match bool::from(password.ct_eq(&token.password)) {
                true => Ok(identifier),
                false => Err(RemoteException::invalid_token("token is invalid, password doesn't match")),
            }
        })
    }
}

impl<K: LedgerKeeper> TokenVerifier for Delegation<K> {
    async fn verify(&self, identifier: &[u8]) -> Answer<TokenOwner> {
        let (DelegationIdentifier { owner, real_user, .. }, password) = self.look_up(identifier).await?;
        let real_user = Some(real_user).filter(|name| !name.is_empty() && *name != owner);
        Ok(TokenOwner { real_user, ..TokenOwner::new(owner, password) })
    }
}
