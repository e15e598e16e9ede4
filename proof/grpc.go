package proof

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
	_ "google.golang.org/grpc/xds" // the only public package that registers outlier detection
)

// JSON fragments of a gRPC service config, which newGRPCSystem concatenates.
const (
	// grpcRetries holds the settings that the grpc preset describes.
	grpcRetries = `
		"methodConfig": [{
			"name": [{}],
			"retryPolicy": {
				"maxAttempts": 5, "initialBackoff": "0.1s", "maxBackoff": "1s", "backoffMultiplier": 2,
				"retryableStatusCodes": ["UNAVAILABLE"]
			}
		}],
		"retryThrottling": {"maxTokens": 10, "tokenRatio": 0.1}`
	grpcRoundRobin       = `"loadBalancingConfig": [{"round_robin": {}}]`
	grpcLeastRequest     = `"loadBalancingConfig": [{"least_request_experimental": {"choiceCount": 2}}]`
	grpcOutlierDetection = `
		"loadBalancingConfig": [{"outlier_detection_experimental": {
			"interval": "1s", "baseEjectionTime": "4.5s", "maxEjectionTime": "4.5s", "maxEjectionPercent": 20,
			"failurePercentageEjection": {"threshold": 50, "enforcementPercentage": 100, "minimumHosts": 1, "requestVolume": 3},
			"childPolicy": [{"round_robin": {}}]
		}}]`
)

// grpcService reuses the health check protocol's messages, to avoid code generation.
type grpcService struct {
	health.UnimplementedHealthServer
	handle handler
}

func (s grpcService) Check(ctx context.Context, _ *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	if s.handle(ctx) == http.StatusOK {
		return &health.HealthCheckResponse{}, nil
	}
	if ctx.Err() != nil {
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	return nil, status.Error(codes.Unavailable, "the replica refused or failed the attempt")
}

func serveGRPC(listener net.Listener, handle handler) (stop func() error) {
	server := grpc.NewServer()
	health.RegisterHealthServer(server, grpcService{handle: handle})
	go func() { _ = server.Serve(listener) }() // Serve returns when the server is stopped
	return func() error {
		server.Stop()
		return nil
	}
}

// newGRPCSystem returns a gRPC system whose service config is the concatenation of parts.
func newGRPCSystem(parts ...string) system {
	config := "{" + strings.Join(parts, ",") + "}"
	return system{serve: serveGRPC, dial: func(links []link) (client, error) { return dialGRPC(config, links) }}
}

func dialGRPC(serviceConfig string, links []link) (client, error) {
	linksByName := map[string]link{}
	var state resolver.State
	for i, replicaLink := range links {
		name := "replica-" + strconv.Itoa(i)
		linksByName[name] = replicaLink
		state.Addresses = append(state.Addresses, resolver.Address{Addr: name})
	}
	replicas := manual.NewBuilderWithScheme("replicas")
	replicas.InitialState(state)
	conn, err := grpc.NewClient("replicas:///localhost",
		grpc.WithResolvers(replicas),
		grpc.WithContextDialer(func(ctx context.Context, name string) (net.Conn, error) { return linksByName[name].dial(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultServiceConfig(serviceConfig),
		grpc.WithStatsHandler(attemptRecorder{}))
	if err != nil {
		return client{}, err
	}
	stub := health.NewHealthClient(conn)
	return client{func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		_, err := stub.Check(ctx, &health.HealthCheckRequest{})
		return err
	}, conn.Close}, nil
}

// attemptRecorder is a gRPC stats handler that records each attempt in the [request] of its context.
type attemptRecorder struct{}

func (attemptRecorder) HandleRPC(ctx context.Context, event stats.RPCStats) {
	if _, ok := event.(*stats.Begin); ok {
		getRequest(ctx).recordAttempt()
	}
}

func (attemptRecorder) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (attemptRecorder) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (attemptRecorder) HandleConn(context.Context, stats.ConnStats)                       {}
