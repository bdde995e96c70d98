package node

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rs/cors"
)

// origins are the browser origins that may use the API, besides the server's own. Each is spelled as a
// browser sends it. It may be *, or have * for the subdomains of its host.
type origins []string

func newOrigins(given []string) (allowed origins, err error) {
	for _, origin := range given {
		spelled, err := spellOrigin(strings.ToLower(strings.TrimSuffix(strings.TrimSpace(origin), "/")))
		if err != nil {
			return nil, fmt.Errorf("--allow-origin %q %w", origin, err)
		}
		allowed = append(allowed, spelled)
	}
	return allowed, nil
}

var (
	hostName     = regexp.MustCompile(`^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?$`)
	defaultPorts = map[string]uint64{"http": 80, "https": 443}
)

// spellOrigin refuses what no browser would ever send, as it would never match.
func spellOrigin(origin string) (string, error) {
	if origin == "*" {
		return origin, nil
	}
	parsed, err := url.Parse(origin)
	if err != nil || parsed.Host == "" || origin != parsed.Scheme+"://"+parsed.Host {
		return "", errors.New("is not an origin such as https://app.example.com, https://*.example.com or *")
	}
	if parsed.Scheme == "ws" || parsed.Scheme == "wss" {
		return "", errors.New("must be the origin of the page, which starts with http or https")
	}
	host := parsed.Hostname()
	if address, err := netip.ParseAddr(host); err == nil && address.Is6() {
		host = "[" + address.String() + "]"
	} else if !hostName.MatchString(host) {
		return "", errors.New("must have an ASCII host (xn-- for other scripts), with * only as its whole first label")
	}
	if parsed.Port() != "" {
		port, err := strconv.ParseUint(parsed.Port(), 10, 16)
		if err != nil || port == 0 {
			return "", errors.New("must have a port from 1 to 65535")
		}
		if port != defaultPorts[parsed.Scheme] {
			host += ":" + strconv.FormatUint(port, 10)
		}
	}
	return parsed.Scheme + "://" + host, nil
}

func (o origins) allow(origin string) bool {
	origin = strings.ToLower(origin)
	return slices.ContainsFunc(o, func(allowed string) bool {
		before, after, isPattern := strings.Cut(allowed, "*")
		if !isPattern || allowed == "*" {
			return isPattern || allowed == origin
		}
		rest, starts := strings.CutPrefix(origin, before)
		subdomain, ends := strings.CutSuffix(rest, after)
		return starts && ends && hostName.MatchString(subdomain)
	})
}

func (o origins) allowSocket(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	_, host, _ := strings.Cut(origin, "://")
	return origin == "" || strings.EqualFold(host, r.Host) || o.allow(origin)
}

func (o origins) cors() *cors.Cors {
	return cors.New(cors.Options{
		AllowOriginFunc: o.allow,
		AllowedMethods:  []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete},
		AllowedHeaders:  []string{"Authorization", "Content-Type", "If-None-Match"},
		ExposedHeaders: []string{
			"ETag", "Retry-After", "Link", "X-Page", "X-Per-Page", "X-Next-Page", "X-Next-Cursor", "X-Prev-Page", "X-Total", "X-Total-Pages",
		},
		MaxAge: 7200,
	})
}
