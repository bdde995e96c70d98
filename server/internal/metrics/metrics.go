// Package metrics is what one server counts. No label holds anything that a user chose.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics is one server's registry.
type Metrics struct {
	Reads           *prometheus.CounterVec
	FoldSeconds     prometheus.Histogram
	SentBytes       *prometheus.CounterVec
	Sockets         prometheus.Gauge
	Wakeups         *prometheus.CounterVec
	Refusals        *prometheus.CounterVec
	RequestSeconds  *prometheus.HistogramVec
	Queries         prometheus.Counter
	BlobsLoaded     prometheus.Counter
	ModuleBlobs     prometheus.Counter
	BlobBytesLoaded prometheus.Counter
	CacheBytes      prometheus.Gauge
	Expired         prometheus.Counter
	DraftCommits    prometheus.Counter
	RunsLost        prometheus.Counter

	registry *prometheus.Registry
}

// refusalCodes are the HTTP statuses and the close codes that a server refuses with.
var refusalCodes = []string{"400", "401", "403", "404", "408", "409", "413", "500", "503", "1012", "1013", "4400", "4401", "4404"}

const readsHelp = "Histories brought up to date, from the cursor of the node's cache or of a client's socket. " +
	"A hit was current, a resume lacked only newer steps, a rewind lost some to a fork, a miss had none, and a reset lost all. " +
	"Many resets at once mean a restore, a new fold version, or nodes with different views."

// New registers every metric.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("chatfold_", registry))
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	counter := func(name, help string) prometheus.Counter { return counters(name, help).WithLabelValues() }
	gauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	seconds := func(name, help string, labels ...string) *prometheus.HistogramVec {
		buckets := prometheus.ExponentialBuckets(0.00025, 4, 9)
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	m := &Metrics{
		Reads:           counters("reads_total", readsHelp, "cursor", "result"),
		FoldSeconds:     seconds("fold_seconds", "Time to load and fold the blobs past a cursor.").WithLabelValues().(prometheus.Histogram),
		SentBytes:       counters("sent_bytes_total", "Bytes of API replies and socket messages, before compression.", "transport"),
		Sockets:         gauge("sockets", "Open websockets."),
		Wakeups:         counters("wakeups_total", "Subscribers told to look for changes, by what told them: a write on this node, another node's hint, or a poll.", "by"),
		Refusals:        counters("refusals_total", "Refused requests and sockets, by HTTP status or close code.", "code"),
		RequestSeconds:  seconds("request_seconds", "Time to answer an API request.", "route"),
		Queries:         counter("queries_total", "Database statements, hints aside."),
		BlobsLoaded:     counter("blobs_loaded_total", "Blobs whose data was read from the database."),
		BlobBytesLoaded: counter("blob_bytes_loaded_total", "Bytes of rows and packs read for blobs and pending writes."),
		ModuleBlobs:     counter("module_blobs_total", "Blobs that the WebAssembly module has folded."),
		CacheBytes:      gauge("cache_bytes", "Weight of the histories and metadata held in memory."),
		Expired:         counter("expired_workflows_total", "Workflows that retention deleted."),
		DraftCommits:    counter("draft_commits_total", "Transactions that stored drafts and renewed leases."),
		RunsLost:        counter("runs_lost_total", "Runs whose lease ran out."),
		registry:        registry,
	}
	// A series that appears with its first event hides that event from rate() and from alerts.
	for _, code := range refusalCodes {
		m.Refusals.WithLabelValues(code)
	}
	for _, result := range []string{"hit", "resume", "rewind", "reset", "miss"} {
		m.Reads.WithLabelValues("cache", result)
		m.Reads.WithLabelValues("socket", result)
	}
	for _, by := range []string{"write", "hint", "poll"} {
		m.Wakeups.WithLabelValues(by)
	}
	m.SentBytes.WithLabelValues("http")
	m.SentBytes.WithLabelValues("socket")
	return m
}

// Handler serves the metrics in Prometheus's text format.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
