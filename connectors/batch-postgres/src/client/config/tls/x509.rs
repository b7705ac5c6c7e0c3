//! The checks of a certificate that rustls does not offer. The commands in PostgreSQL's manual make
//! certificates of version 1, with the host as their common name.

use std::net::IpAddr;

use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::{CertificateError, Error};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::oid::db::rfc5280::ID_KP_SERVER_AUTH;
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName,
};
use x509_cert::{Certificate, Version};

const MAX_INTERMEDIATES: u8 = 6;

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

pub(super) struct X509(Certificate);

impl X509 {
    pub fn parse(der: &CertificateDer<'_>) -> Result<Self, Error> {
        Certificate::from_der(der)
            .map(Self)
            .map_err(|_| CertificateError::BadEncoding.into())
    }

    pub fn is_version_1(&self) -> bool {
        self.0.tbs_certificate.version == Version::V1 && self.extensions().is_empty()
    }

    pub fn is_self_issued(&self) -> bool {
        self.0.tbs_certificate.issuer == self.0.tbs_certificate.subject
    }

    pub fn has_name_constraints(&self) -> bool {
        self.extensions()
            .iter()
            .any(|extension| extension.extn_id == NameConstraints::OID)
    }

    fn extensions(&self) -> &[Extension] {
        self.0
            .tbs_certificate
            .extensions
            .as_deref()
            .unwrap_or_default()
    }

    pub fn public_key(&self) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
        let der = self.0.tbs_certificate.subject_public_key_info.to_der();
        der.map(Into::into)
            .map_err(|_| CertificateError::BadEncoding.into())
    }

    pub fn check_dates(&self, now: UnixTime) -> Result<(), Error> {
        let validity = &self.0.tbs_certificate.validity;
        match now.as_secs() {
            now if now < validity.not_before.to_unix_duration().as_secs() => {
                Err(CertificateError::NotValidYet.into())
            }
            now if now > validity.not_after.to_unix_duration().as_secs() => {
                Err(CertificateError::Expired.into())
            }
            _ => Ok(()),
        }
    }

    /// Whether this certificate's key made the signature, with one of these algorithms.
    pub fn has_signed(
        &self,
        message: &[u8],
        signature: &[u8],
        mut algorithms: impl Iterator<Item = Algorithm>,
    ) -> bool {
        let Ok(key) = self.public_key() else {
            return false;
        };
        webpki::RawPublicKeyEntity::try_from(&key).is_ok_and(|key| {
            algorithms.any(|algorithm| key.verify_signature(algorithm, message, signature).is_ok())
        })
    }

    /// Follows the issuers from this certificate to a root.
    pub fn verify_chain(
        &self,
        intermediates: &[CertificateDer<'_>],
        roots: &[CertificateDer<'_>],
        now: UnixTime,
        algorithms: &[Algorithm],
    ) -> Result<(), Error> {
        self.check_dates(now)?;
        let intermediates: Vec<Self> = intermediates.iter().flat_map(Self::parse).collect();
        let roots: Vec<Self> = roots.iter().flat_map(Self::parse).collect();
        let mut subject = self;
        for depth in 0..=MAX_INTERMEDIATES {
            let is_issuer = |issuer: &Self| {
                issuer.check_dates(now).is_ok() && issuer.has_issued(subject, algorithms)
            };
            // Version 1 cannot say that it is an authority. Only a root may go without.
            let is_old_root = |root: &Self| root.is_version_1() && root.is_self_issued();
            if roots
                .iter()
                .any(|root| (root.may_issue(depth) || is_old_root(root)) && is_issuer(root))
            {
                return Ok(());
            }
            match intermediates
                .iter()
                .find(|issuer| issuer.may_issue(depth) && is_issuer(issuer))
            {
                Some(issuer) => subject = issuer,
                None => break,
            }
        }
        Err(CertificateError::UnknownIssuer.into())
    }

    fn has_issued(&self, subject: &Self, algorithms: &[Algorithm]) -> bool {
        let Certificate {
            tbs_certificate: content,
            signature_algorithm,
            signature,
        } = &subject.0;
        let mut identifier = Vec::new();
        let (Ok(message), Ok(())) = (
            content.to_der(),
            signature_algorithm.encode_value(&mut identifier),
        ) else {
            return false;
        };
        let named = algorithms
            .iter()
            .copied()
            .filter(|algorithm| algorithm.signature_alg_id().as_ref() == identifier);
        content.issuer == self.0.tbs_certificate.subject
            && self.has_signed(&message, signature.raw_bytes(), named)
    }

    /// Whether it is an authority for servers, with `depth` intermediates below it. A restriction
    /// that is not checked here rules it out.
    fn may_issue(&self, depth: u8) -> bool {
        let permits = |extension: &Extension| {
            let value = extension.extn_value.as_bytes();
            match extension.extn_id {
                BasicConstraints::OID => BasicConstraints::from_der(value).is_ok_and(|limits| {
                    limits.ca && limits.path_len_constraint.is_none_or(|max| depth <= max)
                }),
                KeyUsage::OID => KeyUsage::from_der(value).is_ok_and(|usage| usage.key_cert_sign()),
                ExtendedKeyUsage::OID => ExtendedKeyUsage::from_der(value)
                    .is_ok_and(|usage| usage.0.contains(&ID_KP_SERVER_AUTH)),
                NameConstraints::OID => false,
                _ => !extension.critical,
            }
        };
        self.extensions()
            .iter()
            .any(|extension| extension.extn_id == BasicConstraints::OID)
            && self.extensions().iter().all(permits)
    }

    /// Whether the common name is the host. It counts only if no alternative name is of the host's
    /// kind.
    pub fn has_common_name(&self, host: &ServerName<'_>) -> bool {
        let host = host.to_str();
        let is_address = host.parse::<IpAddr>().is_ok();
        let is_of_its_kind = |name: &GeneralName| match name {
            GeneralName::IpAddress(_) => is_address,
            GeneralName::DnsName(_) => !is_address,
            _ => false,
        };
        let Ok(alternatives) = self.0.tbs_certificate.get::<SubjectAltName>() else {
            return false;
        };
        if alternatives.is_some_and(|(_, names)| names.0.iter().any(is_of_its_kind)) {
            return false;
        }
        let mut attributes = self
            .0
            .tbs_certificate
            .subject
            .0
            .iter()
            .flat_map(|part| part.0.iter());
        let Some(name) = attributes.find(|attribute| attribute.oid == COMMON_NAME) else {
            return false;
        };
        match (name.value.value().strip_prefix(b"*."), host.split_once('.')) {
            (Some(domain), Some((_, host_domain))) => {
                !is_address && domain.eq_ignore_ascii_case(host_domain.as_bytes())
            }
            _ => name.value.value().eq_ignore_ascii_case(host.as_bytes()),
        }
    }
}
