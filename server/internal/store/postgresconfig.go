package store

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// keywordValue matches libpq's other form of address, as in "host=db user=chatfold".
var keywordValue = regexp.MustCompile(`(^|\s)(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=`)

// IsPostgres reports whether a database's name is a PostgreSQL URL or connection string.
func IsPostgres(database string) bool { return isURL(database) || keywordValue.MatchString(database) }

func isURL(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
}

// postgresConfig is an address as applications have it, with the parameters of libpq, Prisma, node-postgres or JDBC.
// pgx sends each parameter that it does not know to the server as a setting, so those are honoured, ignored or
// refused here. What is left is a setting or a typing error, and the server tells which.
type postgresConfig struct {
	*pgx.ConnConfig
	schema schema
	tlsFor string // the parameter, other than sslmode, for whose sake TLS is required
	// attempts are the host and its fallbacks, in the order in which pgx tries them.
	attempts []*pgconn.FallbackConfig
}

// ignoredParameters tune another client, and promise nothing about who may read or answer. They are in lower case.
var ignoredParameters = strings.Fields(
	// libpq. A node keeps to the primary, so there is no load to balance.
	`keepalives keepalives_idle keepalives_interval keepalives_count tcp_user_timeout fallback_application_name
	load_balance_hosts replication sslcompression sslkeylogfile gsslib gssdelegation scram_client_key scram_server_key
	oauth_issuer oauth_client_id oauth_client_secret oauth_scope ` +
		// Prisma
		`pgbouncer connection_limit pool_timeout socket_timeout statement_cache_size max_connection_lifetime
	max_idle_connection_lifetime single_use_connections ` +
		// node-postgres and its pool, Postgres.js, SQLAlchemy with asyncpg, and what hosting services append
		`binary encoding query_timeout keepalive keepaliveinitialdelaymillis connectiontimeoutmillis idletimeoutmillis max min
	maxuses maxlifetimeseconds allowexitonidle idle_timeout max_lifetime prepare prepared_statement_cache_size supa workaround ` +
		// pgxpool
		`pool_max_conns pool_min_conns pool_min_idle_conns pool_max_conn_lifetime pool_max_conn_lifetime_jitter
	pool_max_conn_idle_time pool_health_check_period pool_ping_timeout ` +
		// JDBC
		`adaptivefetch adaptivefetchmaximum adaptivefetchminimum allowencodingchanges assumeminserverversion autosave
	binarytransfer binarytransferdisable binarytransferenable cancelsignaltimeout cleanupsavepoints connectexecutor
	connectexecutorarg connecttimeout convertbooleantonumeric databasemetadatacachefields databasemetadatacachefieldsmib
	defaultrowfetchsize disablecolumnsanitiser escapesyntaxcallmode groupstartupparameters gssresponsetimeout
	gssusedefaultcreds hideunprivilegedobjects hostrecheckseconds jaasapplicationname jaaslogin kerberosservername
	loadbalancehosts localsocketaddress loggerfile loggerlevel logintimeout logservererrordetail logunclosedconnections
	maxresultbuffer maxsendbuffersize preferquerymode preparedstatementcachequeries preparedstatementcachesizemib
	preparethreshold protocolversion querytimeout quotereturningidentifiers readonlymode receivebuffersize recvbuffersize
	rewritebatchedinserts sendbuffersize socketfactoryarg sockettimeout sslfactoryarg sslpasswordcallback sslresponsetimeout
	sspiserviceclass stringtype targetservertype tcpkeepalive tcpnodelay unknownlength usespnego xmlfactoryfactory`)

// noVerify is node-postgres' name for libpq's sslmode=require.
var noVerify = regexp.MustCompile(`([?&\s]sslmode=)no-verify\b`)

func parsePostgres(address string) (*postgresConfig, error) {
	address = noVerify.ReplaceAllString(address, "${1}require")
	config, err := pgx.ParseConfig(address)
	if err == nil && config.RuntimeParams["hostaddr"] != "" && isSocket(config.Host) {
		// No host is named, and pgx has prepared no TLS for its default.
		config, err = pgx.ParseConfig(withHost(address, config.RuntimeParams["hostaddr"]))
	}
	if err != nil {
		return nil, err
	}
	c := &postgresConfig{ConnConfig: config}
	c.attempts = append([]*pgconn.FallbackConfig{{Host: c.Host, Port: c.Port, TLSConfig: c.TLSConfig}}, c.Fallbacks...)
	params := c.RuntimeParams
	hostAddresses := params["hostaddr"]
	delete(params, "hostaddr")
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if known, err := c.honour(name, params[name]); err != nil {
			return nil, err
		} else if known {
			delete(params, name)
		}
	}
	if err := c.useAddresses(hostAddresses); err != nil {
		return nil, err
	}
	c.Host, c.Port, c.TLSConfig, c.Fallbacks = c.attempts[0].Host, c.attempts[0].Port, c.attempts[0].TLSConfig, c.attempts[1:]
	// A serverless database may have to wake up first. Requests have shorter limits of their own.
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, 30*time.Second)
	if !strings.Contains(address, "default_query_exec_mode") {
		// Named statements do not survive a transaction pooler. This mode has none, and is still binary.
		c.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	keepToPrimary(&c.Config)
	return c, nil
}

func isSocket(host string) bool {
	network, _ := pgconn.NetworkAddress(host, 0)
	return network == "unix"
}

func withHost(address, host string) string {
	if isURL(address) {
		return address + "&host=" + url.QueryEscape(host)
	}
	return address + " host=" + host
}

// honour applies one parameter that pgx does not know. Known is false for one that is left to the server.
func (c *postgresConfig) honour(name, value string) (known bool, err error) {
	given := name + "=" + value
	only := func(allowed ...string) error {
		if value == "" || slices.Contains(allowed, strings.ToLower(value)) {
			return nil
		}
		return fmt.Errorf("%s is not supported, and chatfold does not connect with less security than the address asks for", given)
	}
	switch name = strings.ToLower(name); name {
	case "schema":
		if value != "public" { // Prisma's default stands for the role's own search path
			c.schema = newSchema(value)
		}
	case "currentschema":
		c.schema = firstOfSearchPath(value)
	case "applicationname":
		c.RuntimeParams["application_name"] = value
	case "client_encoding":
		return value == "auto", nil
	case "channelbinding":
		if err = only("disable", "prefer", "require"); strings.EqualFold(value, "require") {
			c.ChannelBinding = "require"
		}
	case "requireauth":
		c.RequireAuth = value
	case "ssl", "requiressl":
		switch strings.ToLower(value) {
		case "", "true", "1", "require", "no-verify":
			err = c.requireTLS(given)
		case "verify-ca", "verify-full":
			err = c.verifyServer(given)
		default:
			err = only("false", "0", "disable", "allow", "prefer")
		}
	case "sslaccept":
		if value != "accept_invalid_certs" {
			err = c.verifyServer(given)
		}
	case "uselibpqcompat": // without it, node-postgres verifies in every mode that has TLS
		if value != "true" && slices.ContainsFunc(c.attempts, hasTLS) {
			err = c.verifyServer(given)
		}
	case "sslfactory":
		if value == "org.postgresql.ssl.DefaultJavaSSLFactory" {
			return true, c.verifyServer(given)
		}
		err = only("org.postgresql.ssl.libpqfactory", "org.postgresql.ssl.nonvalidatingfactory")
	case "ssl_min_protocol_version", "ssl_max_protocol_version":
		err = c.boundTLSVersion(name, value)
	case "gssencmode":
		err = only("disable", "allow", "prefer")
	case "readonly":
		err = only("false")
	case "sslcrl", "sslcrldir", "requirepeer", "sslidentity", "sslhostnameverifier", "socketfactory", "authenticationpluginclassname":
		err = only()
	default:
		return slices.Contains(ignoredParameters, name), nil
	}
	return true, err
}

func hasTLS(attempt *pgconn.FallbackConfig) bool { return attempt.TLSConfig != nil }

// requireTLS drops the attempts without TLS. As in libpq, a Unix socket needs none.
func (c *postgresConfig) requireTLS(parameter string) error {
	c.tlsFor = parameter
	c.attempts = slices.DeleteFunc(c.attempts, func(a *pgconn.FallbackConfig) bool { return !hasTLS(a) && !isSocket(a.Host) })
	if len(c.attempts) == 0 {
		return fmt.Errorf("%s asks for TLS, and sslmode=disable for none", parameter)
	}
	return nil
}

// verifyServer does what sslmode=verify-full does.
func (c *postgresConfig) verifyServer(parameter string) error {
	err := c.requireTLS(parameter)
	for _, attempt := range c.attempts {
		if hasTLS(attempt) {
			attempt.TLSConfig.InsecureSkipVerify, attempt.TLSConfig.ServerName = false, attempt.Host
		}
	}
	return err
}

func (c *postgresConfig) boundTLSVersion(name, value string) error {
	versions := map[string]uint16{"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}
	version, known := versions[strings.ToLower(value)]
	isMinimum := name == "ssl_min_protocol_version"
	if value != "" && (!known || !isMinimum && version < tls.VersionTLS12) {
		return fmt.Errorf("%s=%s is not supported; chatfold speaks TLSv1.2 and TLSv1.3", name, value)
	}
	for _, attempt := range c.attempts {
		if hasTLS(attempt) && isMinimum {
			attempt.TLSConfig.MinVersion = max(version, tls.VersionTLS12)
		} else if hasTLS(attempt) {
			attempt.TLSConfig.MaxVersion = version
		}
	}
	return nil
}

// useAddresses applies hostaddr, which has an address for each host. The host's name still verifies its certificate.
func (c *postgresConfig) useAddresses(list string) error {
	if list == "" {
		return nil
	}
	addresses := strings.Split(list, ",")
	hosts, previous := 0, pgconn.FallbackConfig{}
	for _, attempt := range c.attempts {
		if attempt.Host != previous.Host || attempt.Port != previous.Port {
			hosts++
		}
		previous = *attempt
		if hosts <= len(addresses) {
			attempt.Host = cmp.Or(addresses[hosts-1], attempt.Host)
		}
	}
	if hosts != len(addresses) {
		return fmt.Errorf("hostaddr has %d addresses for %d hosts", len(addresses), hosts)
	}
	return nil
}

// keepToPrimary refuses a connection to a standby, and drops one whose server has become read-only. The
// pool would otherwise stay there after the address has moved on.
func keepToPrimary(config *pgconn.Config) {
	const readOnlyTransaction = "25006"
	if config.ValidateConnect == nil {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	keepsOpen := config.OnPgError
	config.OnPgError = func(conn *pgconn.PgConn, err *pgconn.PgError) bool {
		return err.Code != readOnlyTransaction && keepsOpen(conn, err)
	}
}
