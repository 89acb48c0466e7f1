// Package docker manages containers, images, networks and volumes over the Engine API, which Podman serves too.
//
// A plan only inspects. A container is replaced only when its image or its configuration differs, and not before
// its successor has been created. A volume's data goes only when a state says so.
package docker

import (
	f "salt/state/function"
)

// Modules returns the docker and swarm functions, and the docker_* states.
func Modules() []f.Module {
	return []f.Module{
		{Name: "docker", Functions: functions()},
		swarmModule(),
		{Name: "docker_container", States: []f.State{
			f.DefineWatcher("running", "Keep a container running as configured.", planRunning, watchRunning),
			f.DefineWatcher("run", "Run a container to its end, on every run.", planRun, planRun),
			f.DefineWatcher("stopped", "Keep containers stopped.", planStopped, planStopped),
			f.DefineState("absent", "Remove a container.", planContainerAbsent),
		}},
		{Name: "docker_image", States: []f.State{
			f.DefineWatcher("present", "Pull, build or load an image that is missing.", planImage, watchImage),
			f.DefineState("absent", "Remove images.", planImageAbsent),
		}},
		{Name: "docker_network", States: []f.State{
			f.DefineState("present", "Keep a network as configured.", planNetwork),
			f.DefineState("absent", "Remove a network.", planNetworkAbsent),
		}},
		{Name: "docker_volume", States: []f.State{
			f.DefineState("present", "Keep a volume.", planVolume),
			f.DefineState("absent", "Remove a volume and its data.", planVolumeAbsent),
		}},
	}
}

func functions() []f.Function {
	return []f.Function{
		f.Query("version", "Return the engine's versions.", version),
		f.Query("info", "Describe the engine.", info),
		f.Query("inspect", "Describe a container, an image or a network.", inspectAny),
		f.Define("login", "Log in to the registries of docker-registries.", login),
		f.Define("prune", "Remove what is unused.", prune),

		f.Query("ps", "Describe the containers.", ps),
		f.Query("list_containers", "List the containers' names.", listContainers),
		f.Query("exists", "Report whether a container exists.", exists),
		f.Query("inspect_container", "Describe a container.", inspecting(containers)),
		f.Query("state", "Return running, paused or stopped.", state),
		f.Query("pid", "Return the process id of a container.", pid),
		f.Query("port", "Return a container's published ports.", port),
		f.Query("logs", "Return a container's output.", logs),
		f.Define("create", "Create a container.", create),
		f.Define("run_container", "Create a container and run it.", runContainer),
		f.Define("start", "Start a container.", changing("start", running)),
		f.Define("stop", "Stop a container.", stop),
		f.Define("restart", "Restart a container.", restart),
		f.Define("kill", "Kill a container.", changing("kill", stopped)),
		f.Define("pause", "Pause a container.", changing("pause", paused)),
		f.Define("unpause", "Let a paused container go on.", changing("unpause", running)),
		f.Define("signal", "Send a container a signal.", signal),
		f.Define("wait", "Wait for a container to stop.", wait),
		f.Define("rename", "Rename a container.", rename),
		f.Define("rm", "Remove a container.", rm),
		f.Define("copy_to", "Copy a file into a container.", copyTo),
		f.Define("copy_from", "Copy a file out of a container.", copyFrom),
		f.Define("commit", "Make an image of a container.", commit),
		f.Define("run", "Run a command in a container, and return its output.", executing("output")),
		f.Define("run_stdout", "The same, with its standard output alone.", executing("stdout")),
		f.Define("run_stderr", "The same, with its standard error alone.", executing("stderr")),
		f.Define("run_all", "The same, with both and its exit status.", executing("")),
		f.Define("retcode", "The same, with its exit status alone.", executing("retcode")),

		f.Query("images", "Describe the images.", listImages),
		f.Query("list_tags", "List the images' tags.", listTags),
		f.Query("inspect_image", "Describe an image.", inspecting(images)),
		f.Query("resolve_image_id", "Return an image's id, or False.", resolveImageID),
		f.Define("pull", "Pull an image.", pull),
		f.Define("push", "Push an image.", push),
		f.Define("build", "Build an image.", build),
		f.Define("load", "Load the images that docker save wrote.", load),
		f.Define("import", "Make an image of a tar file.", importImage),
		f.Define("tag", "Give an image another name.", tag),
		f.Define("rmi", "Remove images.", rmi),

		f.Query("networks", "Describe the networks.", listNetworks),
		f.Query("inspect_network", "Describe a network.", inspecting(networks)),
		f.Query("connected", "List the running containers of a network.", connected),
		f.Define("create_network", "Create a network.", createNetwork),
		f.Define("remove_network", "Remove a network.", removing(networks)),
		f.Define("connect_container_to_network", "Connect a container.", connectContainer),
		f.Define("disconnect_container_from_network", "Disconnect a container.", disconnectContainer),

		f.Query("volumes", "Describe the volumes.", listVolumes),
		f.Query("inspect_volume", "Describe a volume.", inspecting(volumes)),
		f.Define("create_volume", "Create a volume.", createVolume),
		f.Define("remove_volume", "Remove a volume and its data.", removing(volumes)),
	}
}
