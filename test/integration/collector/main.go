// The OpenTelemetry Collector that the integration tests run against.
package main

import (
	"errors"
	"os"

	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/fileexporter"
	"go.opentelemetry.io/collector/confmap/provider/fileprovider"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry/otelconftelemetry"
)

func main() {
	var settings otelcol.CollectorSettings
	settings.BuildInfo.Command = "collector"
	resolver := &settings.ConfigProviderSettings.ResolverSettings
	resolver.DefaultScheme = "file"
	resolver.ProviderFactories = append(resolver.ProviderFactories, fileprovider.NewFactory())
	settings.Factories = func() (otelcol.Factories, error) {
		receivers, receiverErr := otelcol.MakeFactoryMap(otlpreceiver.NewFactory())
		exporters, exporterErr := otelcol.MakeFactoryMap(otlphttpexporter.NewFactory(), fileexporter.NewFactory())
		all := otelcol.Factories{Receivers: receivers, Exporters: exporters, Telemetry: otelconftelemetry.NewFactory()}
		return all, errors.Join(receiverErr, exporterErr)
	}
	if otelcol.NewCommand(settings).Execute() != nil {
		os.Exit(1)
	}
}
