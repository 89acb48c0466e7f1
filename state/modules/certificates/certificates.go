// Package certificates holds the x509 module, which is Salt's x509_v2, and the tls and acme modules.
//
// A state signs again only when what it asks for differs from the file, or the file nears its end. It never
// replaces a private key that it cannot read, unless told to. A minion that signs for others takes from them only a
// key, names, extensions and dates, and knows who asks from the master.
package certificates

import (
	f "salt/state/function"
)

// Modules returns the x509, tls and acme modules.
func Modules() []f.Module {
	return []f.Module{
		{Name: "x509", Functions: x509Functions(), States: []f.State{
			f.DefineState("private_key_managed", "Keep a private key in a file.", planKey),
			f.DefineState("certificate_managed", "Keep a current certificate in a file.", planCertificate),
			f.DefineState("csr_managed", "Keep a signing request in a file.", planCSR),
			f.DefineState("crl_managed", "Keep a current revocation list in a file.", planCRL),
			f.DefineState("pem_managed", "Write one PEM entry to a file.", planPEM),
		}},
		{Name: "tls", Functions: []f.Function{
			f.Define("create_self_signed_cert", "Make a key and a certificate that it signs.", createSelfSigned),
			f.Query("cert_info", "Describe a certificate.", certInfo),
			f.Query("cert_base_path", "Return the folder that holds certificates.", certBasePath),
		}, States: []f.State{
			f.DefineState("valid_certificate", "Fail unless a certificate is valid for some time yet.", planValid),
		}},
		{Name: "acme", Functions: []f.Function{
			f.Define("cert", "Obtain or renew a certificate with certbot.", acmeCert),
			f.Query("certs", "List certbot's certificates.", acmeCerts),
			f.Query("has", "Report whether certbot has a certificate.", acmeHas),
			f.Query("info", "Describe a certificate.", acmeInfo),
			f.Query("expires", "Return when a certificate ends.", acmeRenewBy),
			f.Query("renew_by", "Return when a certificate is to be renewed.", acmeRenewBy),
			f.Query("needs_renewal", "Report whether that time has come.", acmeNeedsRenewal),
		}, States: []f.State{
			f.DefineState("cert", "Keep a certificate from an ACME authority, through certbot.", planACME),
		}},
	}
}

func x509Functions() []f.Function {
	return []f.Function{
		f.Define("create_private_key", "Make a private key.", createKey),
		f.Define("create_certificate", "Make a certificate, here or on a CA minion.", createCertificate),
		f.Define("create_csr", "Make a signing request.", createCSR),
		f.Define("create_crl", "Make a revocation list.", createCRL),
		f.Define("sign_remote_certificate", "Sign for another minion, by a policy.", signForPeer),
		f.Define("get_signing_policy", "Return a signing policy, of this minion or of a CA minion.", getPolicy),
		f.Define("write_pem", "Write one PEM entry to a file that only its owner can read.", writePEM),
		f.Query("encode_private_key", "Return a private key in another encoding.", encodeKey),
		f.Query("encode_certificate", "Return a certificate in another encoding.", encodeCertificate),
		f.Query("get_pem_entry", "Return one PEM entry of a text or a file, tidied.", getPEMEntry),
		f.Query("get_pem_entries", "Return the first PEM entry of each file that a glob matches.", getPEMEntries),
		f.Query("get_public_key", "Return the public key of a key, a certificate or a request.", getPublicKey),
		f.Query("get_private_key_size", "Return a private key's size in bits.", getKeySize),
		f.Query("read_certificate", "Describe a certificate.", readCertificate),
		f.Query("read_certificates", "Describe each certificate that a glob matches.", readCertificates),
		f.Query("read_csr", "Describe a signing request.", readCSR),
		f.Query("read_crl", "Describe a revocation list.", readCRL),
		f.Query("expires", "Report whether a certificate ends within some days.", expires),
		f.Query("expired", "Say whether a certificate has ended.", expired),
		f.Query("will_expire", "Say whether a certificate ends within some days.", willExpire),
		f.Query("verify_private_key", "Report whether a private key belongs to a public one.", verifyKey),
		f.Query("verify_signature", "Report whether a key signed a certificate.", verifySignature),
		f.Query("verify_crl", "Report whether a certificate's key signed a revocation list.", verifyCRL),
	}
}
