package metrics_test

import (
	"context"
	"log"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/metrics"
)

func ExampleCollector() {
	db, err := ivm.Open(context.Background(), "app.db")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	prometheus.MustRegister(metrics.Collector(db))
	http.Handle("GET /metrics", promhttp.Handler())
}
