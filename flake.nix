{
  description = "The completion gate that a coding agent cannot talk its way past";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-unstable";

  outputs = { self, nixpkgs }:
    let
      project = (builtins.fromTOML (builtins.readFile ./pyproject.toml)).project;
      # "pydantic>=2.11" is `pydantic` in nixpkgs.
      nameOf = requirement: builtins.head (builtins.match "([A-Za-z0-9-]+).*" requirement);
      resolve = pythonPackages: map (requirement: pythonPackages.${nameOf requirement});

      linux = [ "x86_64-linux" "aarch64-linux" ];
      systems = linux ++ [ "aarch64-darwin" ];
      forEachSystem = make: builtins.listToAttrs (map
        (system: { name = system; value = make system nixpkgs.legacyPackages.${system}; })
        systems);

      hostTools = system: pkgs:
        [ pkgs.git ] ++ (if builtins.elem system linux then [ pkgs.bubblewrap pkgs.util-linux ] else [ ]);

      library = pythonPackages: pythonPackages.buildPythonPackage {
        pname = project.name;
        inherit (project) version;
        src = self;
        pyproject = true;
        build-system = [ pythonPackages.hatchling ];
        dependencies = resolve pythonPackages project.dependencies;
        # nixpkgs has one version of each library.
        pythonRelaxDeps = true;
        pythonImportsCheck = [ "goal_auditor" ];
      };

      # Checks run with the interpreters on the user's PATH. The usual wrapper for a Python
      # application would put ours in front of them.
      program = system: pkgs:
        let python = pkgs.python3.withPackages (pythonPackages: [ (library pythonPackages) ]);
        in pkgs.writeShellScriptBin project.name ''
          export PATH="$PATH:${pkgs.lib.makeBinPath (hostTools system pkgs)}"
          exec ${python}/bin/python -P -m goal_auditor "$@"
        '';

      # The Dockerfile's tools, with those that its base image brings.
      image = pkgs: pkgs.dockerTools.buildLayeredImage {
        name = "goal-auditor-sandbox";
        tag = "1";
        contents = with pkgs; [
          dockerTools.binSh
          dockerTools.usrBinEnv
          dockerTools.caCertificates
          dockerTools.fakeNss
          bashInteractive coreutils diffutils findutils gawk gnugrep gnused gnutar gzip util-linux
          gcc git gnumake nodejs procps ripgrep
          (python3.withPackages (pythonPackages: [ pythonPackages.pip pythonPackages.pytest ]))
        ];
        extraCommands = "mkdir -m 1777 tmp";
        config.Env = [ "PATH=/bin:/usr/bin" "NIX_SSL_CERT_FILE=/etc/ssl/certs/ca-bundle.crt" ];
      };
    in
    {
      packages = forEachSystem (system: pkgs:
        { default = program system pkgs; }
        // (if builtins.elem system linux then { image = image pkgs; } else { }));

      apps = forEachSystem (system: pkgs: {
        default = {
          type = "app";
          program = "${self.packages.${system}.default}/bin/${project.name}";
        };
      });

      devShells = forEachSystem (system: pkgs: {
        default = pkgs.mkShell {
          packages = hostTools system pkgs ++ (with pkgs; [ python3 uv gnumake nodejs go cargo rustc ]);
        };
      });
    };
}
