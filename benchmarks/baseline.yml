---
# What site does for the labs beside this file, in stock modules. baseline.py supplies the baseline_* variables.
- name: Provision Jetsons with stock modules
  hosts: boards
  become: true
  gather_facts: false
  vars:
    venv: /opt/edgelab/venv
    site_packages: "{{ venv }}/lib/python3.{{ ansible_facts.python.version.minor }}/site-packages"
    wheel_directory: /var/cache/wheels
    swap_file: /var/lib/edgelab-swap/swapfile
    swap_bytes: "{{ swap_size | string | human_to_bytes }}"
  tasks:
    - name: Gather the facts that are used
      ansible.builtin.setup:
        gather_subset: ["!all", "!min", python, pkg_mgr, service_mgr]

    - name: Install packages
      ansible.builtin.apt:
        name: [ca-certificates, python3-venv]
        install_recommends: false

    - name: Hold the boot packages
      ansible.builtin.dpkg_selections:
        name: "{{ item }}"
        selection: hold
      loop: [nvidia-l4t-bootloader, nvidia-l4t-core, nvidia-l4t-kernel]

    - name: Raise the limit on open files
      ansible.builtin.copy:
        src: "{{ baseline_files }}/limits"
        dest: /etc/security/limits.d/90-edgelab.conf
        mode: "0644"

    - name: Put CUDA on the path of login shells
      ansible.builtin.copy:
        src: "{{ baseline_files }}/profile"
        dest: /etc/profile.d/edgelab-cuda.sh
        mode: "0644"

    - name: Put CUDA on the path of other sessions
      ansible.builtin.blockinfile:
        path: /etc/environment
        marker: "# {mark} edgelab.boards"
        block: |
          CUDA_HOME=/usr/local/cuda
          PATH="/usr/local/cuda/bin:{{ baseline_path }}"
        create: true
        mode: "0644"

    - name: Register CUDA's libraries
      ansible.builtin.copy:
        src: "{{ baseline_files }}/loader"
        dest: /etc/ld.so.conf.d/edgelab-cuda.conf
        mode: "0644"
      notify: Refresh the loader's cache

    - name: Let students use the GPU
      ansible.builtin.user:
        name: "{{ item }}"
        groups: [video, render]
        append: true
      loop: "{{ boards_students }}"

    - name: Read the power mode
      ansible.builtin.command: nvpmodel -q
      register: power_mode
      changed_when: false

    - name: Set the power mode
      ansible.builtin.command: nvpmodel -m 0
      when: "'MAXN' not in power_mode.stdout"
      changed_when: true

    - name: Write the unit that pins the clocks
      ansible.builtin.copy:
        src: "{{ baseline_files }}/clocks"
        dest: /etc/systemd/system/edgelab-clocks.service
        mode: "0644"
      register: clocks_unit

    - name: Pin the clocks, now and at boot
      ansible.builtin.systemd_service:
        name: edgelab-clocks
        state: "{{ 'restarted' if clocks_unit is changed else 'started' }}"
        enabled: true
        daemon_reload: "{{ clocks_unit is changed }}"

    - name: Keep a swap file
      when: swap_bytes | int > 0
      block:
        - name: Make the swap file, and turn it on
          ansible.builtin.shell:
            cmd: >-
              umask 077 && fallocate -l {{ swap_bytes }} {{ swap_file }}
              && mkswap {{ swap_file }} && swapon {{ swap_file }}
            creates: "{{ swap_file }}"

        - name: Turn it on at boot
          ansible.builtin.lineinfile:
            path: /etc/fstab
            line: "{{ swap_file }} none swap sw 0 0"

    - name: Send the wheels
      ansible.builtin.copy:
        src: "{{ baseline_wheels }}/"
        dest: "{{ wheel_directory }}/"
        mode: "0644"

    - name: Install them in the shared venv
      ansible.builtin.pip:
        name: "{{ baseline_requirements }}"
        virtualenv: "{{ venv }}"
        virtualenv_command: python3 -m venv
        extra_args: --no-index --no-deps --disable-pip-version-check --find-links {{ wheel_directory }}
      notify: Run onnxruntime's smoke test

    - name: Link JetPack's modules into the venv
      ansible.builtin.file:
        src: /usr/lib/python3.{{ ansible_facts.python.version.minor }}/dist-packages/{{ item }}
        dest: "{{ site_packages }}/{{ item }}"
        state: link
        follow: false
      loop: [cv2, tensorrt]

    - name: Install the command that makes private venvs
      ansible.builtin.copy:
        src: "{{ baseline_files }}/launcher"
        dest: /usr/local/bin/edgelab-venv
        mode: "0755"

  handlers:
    - name: Refresh the loader's cache
      ansible.builtin.command: ldconfig
      changed_when: true

    - name: Run onnxruntime's smoke test
      ansible.builtin.command:
        argv: [runuser, -u, nobody, --, "{{ venv }}/bin/python", "-", '{"device": "cpu"}']
        stdin: "{{ lookup('file', baseline_files ~ '/smoke_test') }}"
        chdir: /tmp
      changed_when: false
