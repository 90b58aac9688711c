//! Certificates, shaped as cert-manager issues them: P-256, PKCS#8, and good for servers and clients.

use pem::Pem;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};

use super::Files;

pub struct Ca(CertifiedIssuer<'static, KeyPair>);

/// A certificate, its key and the CA to trust, all in PEM.
#[derive(Clone, PartialEq)]
pub struct Identity {
    pub cert: String,
    pub key: String,
    pub ca: String,
}

impl Ca {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn cert(&self) -> String {
        encode("CERTIFICATE", self.0.der())
    }

    /// For signing odd shapes with `openssl`.
    pub fn key(&self) -> String {
        encode("PRIVATE KEY", self.0.key().serialized_der())
    }

    /// Each SAN is an address if it reads as one, else a DNS name.
    pub fn issue(&self, common_name: &str, sans: &[&str]) -> Identity {
        self.issue_with(common_name, sans, |_| {})
    }

    /// Lets the test change the dates or the usages before signing.
    pub fn issue_with(
        &self,
        common_name: &str,
        sans: &[&str],
        change: impl FnOnce(&mut CertificateParams),
    ) -> Identity {
        let mut params =
            CertificateParams::new(sans.iter().map(|&san| san.into()).collect::<Vec<_>>()).unwrap();
        params.distinguished_name.push(DnType::CommonName, common_name);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        change(&mut params);
        let key = KeyPair::generate().unwrap();
        let cert = params.signed_by(&key, &self.0).unwrap();
        Identity {
            cert: encode("CERTIFICATE", cert.der()),
            key: encode("PRIVATE KEY", key.serialized_der()),
            ca: self.cert(),
        }
    }
}

impl Identity {
    /// A new folder with `tls.crt`, `tls.key` and `ca.crt`.
    pub fn secret(&self) -> Files {
        let secret = Files::empty();
        self.write_to(&secret);
        secret
    }

    /// Rotates the files under any pod that mounts them.
    pub fn write_to(&self, secret: &Files) {
        secret.write("ca.crt", &self.ca).write("tls.key", &self.key).write("tls.crt", &self.cert);
    }
}

fn encode(label: &str, der: &[u8]) -> String {
    pem::encode(&Pem::new(label, der))
}
