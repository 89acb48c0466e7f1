package docker

import (
	"context"
	"fmt"

	f "salt/state/function"
	"salt/state/value"
)

func swarmModule() f.Module {
	return f.Module{Name: "swarm", Functions: []f.Function{
		f.Define("swarm_init", "Start a swarm.", swarmInit),
		f.Query("swarm_tokens", "Return the tokens with which nodes join.", swarmTokens),
		f.Define("joinswarm", "Join a swarm.", swarmJoin),
		f.Define("leave_swarm", "Leave the swarm.", swarmLeave),
		f.Define("service_create", "Create a service.", serviceCreate),
		f.Query("swarm_service_info", "Describe a service.", serviceInfo),
		f.Define("remove_service", "Remove a service.", serviceRemove),
		f.Query("node_ls", "Describe a node.", nodeInfo),
		f.Define("update_node", "Change a node's role or availability.", nodeUpdate),
		f.Define("remove_node", "Remove a node.", nodeRemove),
	}}
}

func swarmTokens(ctx context.Context, env *f.Env, _ f.NoArgs) (*value.Dict, error) {
	swarm, err := engineOf(env).dict(ctx, get("swarm"))
	return swarm.Dict("JoinTokens"), err
}

type listening struct {
	Listen string `arg:"listen_addr" default:"0.0.0.0:2377" doc:"Where it listens for other nodes."`
}

func swarmInit(ctx context.Context, env *f.Env, a struct {
	Advertise string `arg:"advertise_addr" doc:"Where other nodes reach it."`
	listening
	Force bool `arg:"force_new_cluster" doc:"Make a new swarm of this node's present state."`
}) (*value.Dict, error) {
	body := value.NewDict("AdvertiseAddr", a.Advertise, "ListenAddr", a.Listen, "ForceNewCluster", a.Force)
	if err := engineOf(env).do(ctx, post("swarm/init").with(body)); err != nil {
		return nil, err
	}
	tokens, err := swarmTokens(ctx, env, f.NoArgs{})
	comment := "Docker swarm has been initialized on " + env.ID + " and the worker/manager Join token is below"
	return value.NewDict("Comment", comment, "Tokens", tokens), err
}

func swarmJoin(ctx context.Context, env *f.Env, a struct {
	Remote string `arg:"remote_addr,required" doc:"A manager's address."`
	listening
	Token string `arg:"token,required" doc:"One of the swarm's tokens."`
}) (*value.Dict, error) {
	body := value.NewDict("RemoteAddrs", value.NewList(a.Remote), "ListenAddr", a.Listen, "JoinToken", a.Token)
	err := engineOf(env).do(ctx, post("swarm/join").with(body))
	return value.NewDict("Comment", env.ID+" has joined the Swarm", "Manager_Addr", a.Remote), err
}

func swarmLeave(ctx context.Context, env *f.Env, a struct {
	Force bool `arg:"force" doc:"Even as a manager."`
}) (*value.Dict, error) {
	err := engineOf(env).do(ctx, post("swarm/leave", "force", a.Force))
	return value.NewDict("Comment", env.ID+" has left the swarm"), err
}

func serviceCreate(ctx context.Context, env *f.Env, a struct {
	Image     string      `arg:"image,required" doc:"Its image."`
	Name      string      `arg:"name,required" doc:"Its name."`
	Command   value.Value `arg:"command" doc:"Its command."`
	Hostname  string      `arg:"hostname" doc:"Its containers' host name."`
	Replicas  int         `arg:"replicas" default:"1" doc:"How many containers it has."`
	Target    int         `arg:"target_port" doc:"The port in its containers."`
	Published int         `arg:"published_port" doc:"The port on the swarm's nodes."`
}) (*value.Dict, error) {
	container := value.NewDict("Image", a.Image, "Hostname", a.Hostname)
	if a.Command != nil {
		words, err := toWords(a.Command)
		if err != nil {
			return nil, err
		}
		container.Set("Command", words)
	}
	body := value.NewDict("Name", a.Name, "TaskTemplate", value.NewDict("ContainerSpec", container),
		"Mode", value.NewDict("Replicated", value.NewDict("Replicas", a.Replicas)))
	if a.Target != 0 {
		port := value.NewDict("Protocol", "tcp", "TargetPort", a.Target, "PublishedPort", a.Published)
		body.Set("EndpointSpec", value.NewDict("Ports", value.NewList(port)))
	}
	creating, err := engineOf(env).loggedIn(ctx, post("services/create").with(body), a.Image)
	if err == nil {
		err = engineOf(env).do(ctx, creating)
	}
	return value.NewDict("Info", env.ID+" has a Docker Swarm Service running named "+a.Name, "Minion", env.ID,
		"Name", a.Name, "Image", a.Image, "Command", a.Command, "Hostname", a.Hostname, "Replicas", a.Replicas,
		"Target_Port", a.Target, "Published_Port", a.Published), err
}

// picked returns parts of a description, given as pairs of a new key and a path.
func picked(described *value.Dict, pairs ...string) *value.Dict {
	parts := value.NewDict()
	for i := 0; i < len(pairs); i += 2 {
		part, _ := value.Traverse(described, pairs[i+1], ":")
		parts.Set(pairs[i], part)
	}
	return parts
}

func serviceInfo(ctx context.Context, env *f.Env, a struct {
	Name string `arg:"service_name,required" doc:"The service."`
}) (*value.Dict, error) {
	const port = "Spec:EndpointSpec:Ports:0:"
	service, err := engineOf(env).inspect(ctx, "services", a.Name)
	report := picked(service, "Service Name", "Spec:Name", "Replicas", "Spec:Mode:Replicated:Replicas",
		"Service ID", "ID", "Network", "Endpoint:VirtualIPs", "Network Mode", "Spec:EndpointSpec:Mode",
		"Creation Date", "CreatedAt", "Update Date", "UpdatedAt", "Published Port", port+"PublishedPort",
		"Target Port", port+"TargetPort", "Published Mode", port+"PublishMode", "Protocol", port+"Protocol",
		"Docker Image", "Spec:TaskTemplate:ContainerSpec:Image", "Version", "Version:Index")
	report.Set("Minion Id", env.ID)
	return report, err
}

func serviceRemove(ctx context.Context, env *f.Env, a struct {
	Name string `arg:"service,required" doc:"The service."`
}) (*value.Dict, error) {
	err := engineOf(env).do(ctx, remove("services/"+a.Name))
	return value.NewDict("Service Deleted", true, "Minion ID", env.ID), err
}

func nodeInfo(ctx context.Context, env *f.Env, a struct {
	Name string `arg:"server,required" doc:"The node's name."`
}) (*value.Dict, error) {
	node, err := engineOf(env).inspect(ctx, "nodes", a.Name)
	return picked(node, "Docker Version", "Description:Engine:EngineVersion", "Platform", "Description:Platform",
		"Hostname", "Description:Hostname", "ID", "ID", "Roles", "Spec:Role", "Availability", "Spec:Availability",
		"Status", "Status", "Version", "Version:Index"), err
}

// nodeUpdate keeps what it is not told to change, such as the node's labels.
func nodeUpdate(ctx context.Context, env *f.Env, a struct {
	Availability string `arg:"availability" doc:"active, pause or drain."`
	Name         string `arg:"node_name" doc:"Its name."`
	Role         string `arg:"role" doc:"manager or worker."`
	ID           string `arg:"node_id,required" doc:"The node."`
	Version      *int   `arg:"version" doc:"Fail unless this is its version."`
}) (*value.Dict, error) {
	node, err := engineOf(env).inspect(ctx, "nodes", a.ID)
	if err != nil {
		return nil, err
	}
	version := node.Dict("Version").Get("Index")
	if a.Version != nil && *a.Version != version {
		return nil, fmt.Errorf("the node's version is %v, not %d", version, *a.Version)
	}
	given, _ := normal("", value.NewDict("Availability", a.Availability, "Name", a.Name, "Role", a.Role)).(*value.Dict)
	wanted := node.Dict("Spec").Copy()
	wanted.Update(given)
	err = engineOf(env).do(ctx, post("nodes/"+node.Text("ID")+"/update", "version", version).with(wanted))
	return value.NewDict("Node Information", given.Copy()), err
}

func nodeRemove(ctx context.Context, env *f.Env, a struct {
	ID    string `arg:"node_id,required" doc:"The node."`
	Force bool   `arg:"force" doc:"Even if it is not down."`
}) (bool, error) {
	return true, engineOf(env).do(ctx, remove("nodes/"+a.ID, "force", a.Force))
}
