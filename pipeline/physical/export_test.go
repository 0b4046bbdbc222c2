package physical

var FingerprintOf = fingerprint
