{
  description = "The completion gate that a coding agent cannot talk its way past";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-unstable";

  outputs = { self, nixpkgs }:
    let
      project = (builtins.fromTOML (builtins.readFile ./pyproject.toml)).project;

      linux = [ "x86_64-linux" "aarch64-linux" ];
      systems = linux ++ [ "aarch64-darwin" ];
      forEachSystem = make: builtins.listToAttrs (map
        (system: { name = system; value = make system nixpkgs.legacyPackages.${system}; })
        systems);

      hostTools = system: pkgs:
        [ pkgs.git ] ++ (if builtins.elem system linux then [ pkgs.bubblewrap pkgs.util-linux ] else [ ]);

      # nixpkgs has one version of each library, often older than we need. So the libraries come
      # from wheels.lock, whose lines end in `--hash=sha256:HASH # SYSTEM NAME.whl`.
      wheels = system: pkgs:
        let
          lines = builtins.filter builtins.isString (builtins.split "\n" (builtins.readFile ./wheels.lock));
          parse = builtins.match ".*sha256:([0-9a-f]+) # (all|${system}) (.+)-(.+)-(.+)-(.+)-(.+)[.]whl";
          fetch = fields:
            let field = builtins.elemAt fields;
            in pkgs.fetchPypi {
              format = "wheel";
              sha256 = field 0;
              pname = field 2;
              version = field 3;
              dist = field 4;
              python = field 4;
              abi = field 5;
              platform = field 6;
            };
        in
        map fetch (builtins.filter builtins.isList (map parse lines));

      # A virtualenv that holds those wheels, and ours.
      environment = system: pkgs:
        let
          python = pkgs.python314;
          onLinux = builtins.elem system linux;
        in
        pkgs.stdenv.mkDerivation {
          pname = "${project.name}-environment";
          inherit (project) version;
          src = self;
          # A native wheel expects the C and C++ libraries in the usual places.
          nativeBuildInputs = if onLinux then [ pkgs.autoPatchelfHook ] else [ ];
          buildInputs = if onLinux then [ pkgs.stdenv.cc.cc.lib ] else [ ];
          dontConfigure = true;
          dontBuild = true;
          dontStrip = true;
          installPhase = ''
            ${python.interpreter} -m venv --without-pip $out
            packages=$out/${python.sitePackages}
            for wheel in ${toString (wheels system pkgs)}; do
              $out/bin/python -m zipfile --extract $wheel $packages
            done
            $out/bin/python -B -m hatchling build --target wheel --directory built
            $out/bin/python -m zipfile --extract built/*.whl $packages
            # Nix shells list their Python libraries in PYTHONPATH, which must not replace ours.
            echo "import sys; sys.path.insert(0, '$packages')" >$packages/ours-first.pth
            # The store resets every file's time, which would outdate ordinary bytecode.
            $out/bin/python -m compileall -q --invalidation-mode unchecked-hash $packages
          '';
        };

      # Checks run with the interpreters on the user's PATH. The usual wrapper for a Python
      # application would put ours in front of them.
      program = system: pkgs: pkgs.writeShellScriptBin project.name ''
        export PATH="$PATH:${pkgs.lib.makeBinPath (hostTools system pkgs)}"
        exec ${environment system pkgs}/bin/python -P -m goal_auditor "$@"
      '';

      # A Nix build may forbid a sandbox inside its own, so this stops short of an audit.
      starts = system: pkgs: pkgs.runCommand "${project.name}-starts" { } ''
        export HOME=$PWD
        goal_auditor=${program system pkgs}/bin/${project.name}
        $goal_auditor --help
        $goal_auditor config
        ${environment system pkgs}/bin/python -c 'import anthropic, ast_grep_py, docker, openai, psutil'
        $goal_auditor --version >$out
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

      checks = forEachSystem (system: pkgs: { starts = starts system pkgs; });

      devShells = forEachSystem (system: pkgs: {
        default = pkgs.mkShell {
          packages = hostTools system pkgs ++ (with pkgs; [ python3 uv gnumake nodejs go cargo rustc ]);
        };
      });
    };
}
