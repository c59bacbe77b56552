//! What an app supplies. Any thread may call these, and none does so with the state locked.

use std::sync::Arc;

use sayso_proto::{PublicKey, Signature, Signer};

use crate::DeviceError;

/// Holds two P-256 keys for each pairing, under an `alias` of 32 hex digits.
/// A signature is ECDSA with SHA-256 over `message`, in DER.
#[uniffi::export(rust, foreign)]
pub trait Keys: Send + Sync {
    fn create(&self, alias: String) -> Result<PublicKeys, KeyError>;

    /// Must not prompt, and must work while the phone is locked: every connection needs it.
    fn sign_with_link_key(&self, alias: String, message: Vec<u8>) -> Result<Vec<u8>, KeyError>;

    /// Runs on the thread that asked to approve or to reply, and may block on a biometric prompt.
    /// `summary` is one line that says what is being approved or sent.
    fn sign_with_approval_key(
        &self,
        alias: String,
        message: Vec<u8>,
        summary: String,
    ) -> Result<Vec<u8>, KeyError>;

    /// Deletes both keys. Keys that do not exist are no error.
    fn delete(&self, alias: String) -> Result<(), KeyError>;
}

/// Each key is a SubjectPublicKeyInfo or an X9.63 point.
#[derive(Debug, Clone, uniffi::Record)]
pub struct PublicKeys {
    pub link: Vec<u8>,
    pub approval: Vec<u8>,
    /// Both private keys are in secure hardware.
    pub hardware: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, uniffi::Error)]
pub enum KeyError {
    #[error("the prompt was cancelled")]
    Cancelled,
    /// The key is gone for good, as after a new finger or face was enrolled.
    #[error("{}", DeviceError::KeyInvalidated)]
    Invalidated,
    #[error("{}", DeviceError::NoBiometrics)]
    NoBiometrics,
    #[error("{reason}")]
    Failed { reason: String },
}

impl From<uniffi::UnexpectedUniFFICallbackError> for KeyError {
    fn from(error: uniffi::UnexpectedUniFFICallbackError) -> Self {
        Self::Failed { reason: error.reason }
    }
}

impl From<KeyError> for DeviceError {
    fn from(error: KeyError) -> Self {
        match error {
            KeyError::Cancelled => Self::Cancelled,
            KeyError::Invalidated => Self::KeyInvalidated,
            KeyError::NoBiometrics => Self::NoBiometrics,
            KeyError::Failed { reason } => Self::KeyFailed { reason },
        }
    }
}

/// A few small private files, which must be left out of backups. `name` is a plain file name.
#[uniffi::export(rust, foreign)]
pub trait Storage: Send + Sync {
    /// Nothing, if `name` was never saved.
    fn load(&self, name: String) -> Result<Option<Vec<u8>>, StorageError>;

    /// Replaces the whole file, or leaves it as it was.
    fn save(&self, name: String, bytes: Vec<u8>) -> Result<(), StorageError>;
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, uniffi::Error)]
pub enum StorageError {
    #[error("{reason}")]
    Failed { reason: String },
}

impl From<uniffi::UnexpectedUniFFICallbackError> for StorageError {
    fn from(error: uniffi::UnexpectedUniFFICallbackError) -> Self {
        Self::Failed { reason: error.reason }
    }
}

impl From<StorageError> for DeviceError {
    fn from(error: StorageError) -> Self {
        Self::Storage { reason: error.to_string() }
    }
}

#[uniffi::export(rust, foreign)]
pub trait Listener: Send + Sync {
    /// Something that the device reports may have changed: read it again. A burst of changes makes
    /// one call, on a thread of the library's own. A running countdown makes none.
    fn changed(&self);
}

/// One pairing's link key, as TLS wants it.
pub(crate) struct LinkSigner {
    pub keys: Arc<dyn Keys>,
    pub alias: String,
    pub public: PublicKey,
}

impl Signer for LinkSigner {
    fn public_key(&self) -> PublicKey {
        self.public
    }

    fn sign(&self, message: &[u8]) -> Result<Signature, sayso_proto::KeyError> {
        let signature = self.keys.sign_with_link_key(self.alias.clone(), message.to_vec());
        signature.map(Signature).map_err(|error| sayso_proto::KeyError(error.to_string()))
    }
}
