#!/usr/bin/env bash
# Usage: kafka.sh [PORT [DIR [SETTING=VALUE...]]]   Runs one Apache Kafka broker on 127.0.0.1:PORT (9092), its data in DIR.
#        kafka.sh --classpath                       Only fetches Kafka, and prints its class path.
# The controller takes the port after PORT, or $CONTROLLER_PORT. Kafka comes from Maven Central on first use.
set -euo pipefail
version=4.4.0
home="${XDG_CACHE_HOME:-$HOME/.cache}/agent-fsm/kafka-$version"
for program in java mvn; do
  command -v "$program" >/dev/null || { echo "Kafka needs Java 17 or later, and Maven: $program is missing." >&2; exit 1; }
done

if [ ! -d "$home/jars" ]; then
  mkdir -p "$home"
  {
    echo '<project><modelVersion>4.0.0</modelVersion>'
    echo '<groupId>local</groupId><artifactId>broker</artifactId><version>1</version><dependencies>'
    printf '<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n' \
      org.apache.kafka kafka_2.13 "$version" org.apache.kafka kafka-tools "$version" \
      org.slf4j slf4j-api 2.0.17 org.slf4j slf4j-simple 2.0.17
    echo '</dependencies></project>'
  } >"$home/pom.xml"
  mvn --quiet --batch-mode --file "$home/pom.xml" dependency:copy-dependencies -DoutputDirectory=fetching >&2
  mv "$home/fetching" "$home/jars"
fi
if [ "${1:-}" = --classpath ]; then
  echo "$home/jars/*"
  exit
fi

port="${1:-9092}"
dir="${2:-$home/data-$port}"
controller="127.0.0.1:${CONTROLLER_PORT:-$((port + 1))}"
mkdir -p "$dir"
printf '%s\n' node.id=1 process.roles=broker,controller "log.dirs=$dir/logs" \
  "listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://$controller" \
  controller.listener.names=CONTROLLER "controller.quorum.voters=1@$controller" \
  offsets.topic.{replication.factor,num.partitions}=1 transaction.state.log.{replication.factor,min.isr,num.partitions}=1 \
  group.initial.rebalance.delay.ms=0 "${@:3}" >"$dir/server.properties"
# The quick compiler alone halves the start on a small machine.
java=(java -Xmx1g -XX:TieredStopAtLevel=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$home/jars/*")
if [ ! -f "$dir/logs/meta.properties" ]; then
  "${java[@]}" kafka.tools.StorageTool format --cluster-id YWdlbnQtZnNtLWthZmthMQ --config "$dir/server.properties" >&2
fi
echo "Kafka is starting on 127.0.0.1:$port" >&2
exec "${java[@]}" kafka.Kafka "$dir/server.properties"
