package store

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"
)

func TestParametersChooseWhereAndHowSafelyToConnect(t *testing.T) {
	for query, want := range map[string]string{
		"sslmode=prefer":                   "db TLS, db",
		"ssl=1":                            "db TLS",
		"sslmode=no-verify":                "db TLS",
		"sslaccept=strict":                 "db TLS of db",
		"sslmode=require&uselibpqcompat=0": "db TLS of db",
		"sslmode=require&ssl_min_protocol_version=TLSv1.3": "db TLS 1.3",
		"sslmode=verify-full&hostaddr=192.0.2.1":           "192.0.2.1 TLS of db",
		"sslaccept=strict&hostaddr=192.0.2.1":              "192.0.2.1 TLS of db",
		"host=a,b&hostaddr=192.0.2.1,":                     "192.0.2.1 TLS, 192.0.2.1, b TLS, b",
		"host=&hostaddr=192.0.2.1&sslmode=require":         "192.0.2.1 TLS",
	} {
		config, err := parsePostgres("postgres://me@db/app?" + query)
		if err != nil {
			t.Fatalf("%s: %v", query, err)
		}
		var got []string
		for _, attempt := range config.attempts {
			said := attempt.Host
			if secure := attempt.TLSConfig; secure != nil {
				said += " TLS"
				if secure.MinVersion == tls.VersionTLS13 {
					said += " 1.3"
				}
				if !secure.InsecureSkipVerify {
					said += fmt.Sprint(" of ", secure.ServerName)
				}
			}
			got = append(got, said)
		}
		if strings.Join(got, ", ") != want || len(config.RuntimeParams) > 0 {
			t.Errorf("%s: tries %q with the settings %v, want %s", query, got, config.RuntimeParams, want)
		}
	}
}
